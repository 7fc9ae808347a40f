import { PREPARED, Prisma, type Tx } from '../platform/database.js';
import { Order } from './order-types.js';

/** An order with the columns that the API does not show. */
export type StoredOrder = Order & { seq: number; challengeNonce: string | null };

/** A `StoredOrder`, from a row of `orders` named `o`. */
const ORDER_JSON = Prisma.sql`json_build_object(
  'id', o.id, 'seq', o.seq, 'version', o.version, 'saleId', o.sale_id, 'buyerId', o.buyer_id,
  'idempotencyKey', o.idempotency_key, 'challengeNonce', o.challenge_nonce, 'lines', o.lines,
  'total', o.total, 'currency', o.currency, 'status', o.status,
  'createdAt', extract(epoch FROM o.created_at) * 1000, 'payBy', extract(epoch FROM o.pay_by) * 1000)`;

// Unions tell their members apart by class.
const toOrder = (json: StoredOrder): StoredOrder => Object.assign(new Order(), json);

/** One result for each id, in order. */
export async function readOrders(tx: Tx, ids: string[]): Promise<(StoredOrder | null)[]> {
  const rows = await tx.$queryRaw<{ order: StoredOrder | null }[]>`${PREPARED}
    SELECT (SELECT ${ORDER_JSON} FROM orders o WHERE o.id = wanted.id) AS order
    FROM unnest(${ids}::uuid[]) WITH ORDINALITY wanted(id, n) ORDER BY n`;
  return rows.map(({ order }) => order && toOrder(order));
}

export interface BuyerQuery {
  buyerId: string;
  saleId?: string | null;
  belowSeq?: string;
  limit?: number;
}

/** For each query, the buyer's orders, newest first. */
export async function readBuyersOrders(tx: Tx, queries: BuyerQuery[]): Promise<StoredOrder[][]> {
  // OFFSET 0 keeps the planner on the buyer's index. Its statistics predate the rush, and would
  // have it walk all of a sale's orders.
  const rows = await tx.$queryRaw<{ orders: StoredOrder[] | null }[]>`${PREPARED}
    SELECT (
      SELECT json_agg(${ORDER_JSON} ORDER BY o.seq DESC) FROM (
        SELECT * FROM (SELECT * FROM orders WHERE buyer_id = q.buyer_id OFFSET 0) theirs
        WHERE (q.sale_id IS NULL OR sale_id::text = q.sale_id) AND (q.below_seq IS NULL OR seq < q.below_seq)
        ORDER BY seq DESC LIMIT q.max_rows) o) AS orders
    FROM ROWS FROM (json_to_recordset(${JSON.stringify(queries)}::json)
      AS ("buyerId" text, "saleId" text, "belowSeq" bigint, "limit" int))
      WITH ORDINALITY q(buyer_id, sale_id, below_seq, max_rows, n)
    ORDER BY n`;
  return rows.map(({ orders }) => orders?.map(toOrder) ?? []);
}
