import { msOf } from '../../infra/postgres/clock.js';
import { PREPARED, Prisma, type Tx } from '../../infra/postgres/database.js';
import { type OrderRow, type StoredOrder, toOrder } from './stored-order.js';

/** An `OrderRow`, from a row of `orders` named `o`. */
export const ORDER_JSON = Prisma.sql`json_build_object(
  'id', o.id, 'version', o.version, 'saleId', o.sale_id, 'buyerId', o.buyer_id, 'personId', o.person_id,
  'idempotencyKey', o.idempotency_key, 'challengeNonce', o.challenge_nonce, 'lines', o.lines,
  'total', o.total, 'currency', o.currency, 'status', o.status,
  'createdAt', ${msOf('o.created_at')}, 'updatedAt', ${msOf('o.updated_at')}, 'payBy', ${msOf('o.pay_by')},
  'fulfilledAt', ${msOf('o.fulfilled_at')}, 'extendedMs', o.extended_ms, 'paidFromWallet', o.paid_from_wallet,
  'extensions', o.extensions, 'address', o.address, 'refunds', o.refunds, 'history', o.history,
  'payments', (
    SELECT coalesce(json_agg(json_build_object(
      'id', p.id, 'reference', p.reference, 'currency', p.currency, 'amount', p.amount,
      'extraAmount', p.extra_amount, 'outcome', p.outcome, 'reason', p.reason,
      'receivedAt', ${msOf('p.received_at')}, 'settledAt', ${msOf('p.settled_at')}) ORDER BY p.seq), '[]')
    FROM payments p WHERE p.order_id = o.id))`;

/** One result for each id, in order. */
export async function readOrders(tx: Tx, ids: string[]): Promise<(StoredOrder | null)[]> {
  const rows = await tx.$queryRaw<{ order: OrderRow | null }[]>`${PREPARED}
    SELECT (SELECT ${ORDER_JSON} FROM orders o WHERE o.id = wanted.id) AS order
    FROM unnest(${ids}::uuid[]) WITH ORDINALITY wanted(id, n) ORDER BY n`;
  return rows.map(({ order }) => order && toOrder(order));
}

export interface BuyerQuery {
  buyerId: string;
  saleId?: string | null;
  idempotencyKey?: string;
  /** Only orders older than this one. */
  afterId?: string | null;
  limit?: number;
}

/** For each query, the buyer's orders, newest first. */
export async function readBuyersOrders(tx: Tx, queries: BuyerQuery[]): Promise<StoredOrder[][]> {
  // OFFSET 0 makes the planner use the buyer index. Its statistics are older than the rush, so it would otherwise scan
  // all of a sale's orders.
  const rows = await tx.$queryRaw<{ orders: OrderRow[] | null }[]>`${PREPARED}
    SELECT (
      SELECT json_agg(${ORDER_JSON} ORDER BY o.seq DESC) FROM (
        SELECT * FROM (SELECT * FROM orders WHERE buyer_id = q.buyer_id OFFSET 0) theirs
        WHERE (q.sale_id IS NULL OR sale_id::text = q.sale_id) AND (q.key IS NULL OR idempotency_key = q.key)
          AND (q.after_id IS NULL OR seq < (SELECT seq FROM orders WHERE id = q.after_id))
        ORDER BY seq DESC LIMIT q.max_rows) o) AS orders
    FROM ROWS FROM (json_to_recordset(${JSON.stringify(queries)}::json)
      AS ("buyerId" text, "saleId" text, "idempotencyKey" text, "afterId" uuid, "limit" int))
      WITH ORDINALITY q(buyer_id, sale_id, key, after_id, max_rows, n)
    ORDER BY n`;
  return rows.map(({ orders }) => orders?.map(toOrder) ?? []);
}
