import { msOf, NOW_MS } from '../../infra/postgres/clock.js';
import { PREPARED, Prisma, type Tx } from '../../infra/postgres/database.js';
import { sqlName } from '../../infra/postgres/sql-functions.js';
import { EXPIRY_CLOCK } from '../catalog/index.js';
import { ORDER_JSON } from './read-orders.js';
import { type OrderRow, type StoredOrder, toOrder } from './stored-order.js';

/** All that a command needs to decide a change to one order. It is read without locks. */
export interface OrderSnapshot {
  order: StoredOrder;
  /** Postgres's `xmin`. Unlike the order's version, it changes with every write, including an erasure. */
  rowVersion: string;
  /** Postgres's time at the read. */
  nowMs: number;
  pausedAtMs: number | null;
  /** Whether the order is held, and its deadline has passed by the sale's expiry clock. */
  isOverdue: boolean;
  /** For an expired order, why it cannot be paid late. */
  latePaymentObstacle: 'BUYER_BLOCKED' | 'TOO_LATE' | null;
}

type SnapshotRow = Omit<OrderSnapshot, 'order'> & { order: OrderRow };

/** A `SnapshotRow`, from a row of `orders` named `o` and its row of `sales` named `s`. */
const SNAPSHOT_JSON = Prisma.sql`json_build_object(
  'order', ${ORDER_JSON}, 'rowVersion', o.xmin::text, 'nowMs', ${NOW_MS}, 'pausedAtMs', ${msOf('s.paused_at')},
  'isOverdue', (o.pay_by <= least(${EXPIRY_CLOCK}, clock_timestamp())) IS TRUE,
  'latePaymentObstacle', CASE o.status WHEN 'EXPIRED' THEN ${sqlName('late_payment_obstacle')}(s, o, now()) END)`;

const toSnapshot = (row: SnapshotRow): OrderSnapshot => ({ ...row, order: toOrder(row.order) });

/** One result for each id, in order. */
export async function readSnapshots(tx: Tx, ids: string[]): Promise<(OrderSnapshot | null)[]> {
  const rows = await tx.$queryRaw<{ snapshot: SnapshotRow | null }[]>`${PREPARED}
    SELECT (SELECT ${SNAPSHOT_JSON} FROM orders o JOIN sales s ON s.id = o.sale_id WHERE o.id = wanted.id) AS snapshot
    FROM unnest(${ids}::uuid[]) WITH ORDINALITY wanted(id, n) ORDER BY n`;
  return rows.map(({ snapshot }) => snapshot && toSnapshot(snapshot));
}

/** A sale's overdue orders, the longest overdue first. */
export async function readOverdueSnapshots(tx: Tx, saleId: string, limit: number): Promise<OrderSnapshot[]> {
  const rows = await tx.$queryRaw<{ snapshot: SnapshotRow }[]>`${PREPARED}
    SELECT overdue.snapshot FROM sales s, LATERAL (
      SELECT ${SNAPSHOT_JSON} AS snapshot FROM orders o
      WHERE o.sale_id = s.id AND o.pay_by <= least(${EXPIRY_CLOCK}, now()) ORDER BY o.pay_by LIMIT ${limit}) overdue
    WHERE s.id = ${saleId}::uuid`;
  return rows.map(({ snapshot }) => toSnapshot(snapshot));
}
