import { Prisma } from '../../infra/postgres/database.js';
import { sqlName } from '../../infra/postgres/sql-functions.js';
import type { HistoryEntry } from './order-types.js';

export interface OrderEvent extends HistoryEntry {
  orderId: string;
  saleId: string;
}

/** Orders of one sale that got the same history entries together. In a rush, that is nearly all of a batch. */
export interface OrderEventGroup {
  saleId: string;
  entries: HistoryEntry[];
  orderIds: string[];
  /** The buyer of each order in `orderIds`. */
  buyerIds: string[];
}

/** An expression that puts the rows of the CTE `orders` (id, sale_id, buyer_id, new_history) in the outbox. */
export const publishChangesOf = (
  orders: string,
): Prisma.Sql => Prisma.sql`${sqlName('publish_order_changes')}(ARRAY(
  SELECT ROW(id, sale_id, buyer_id, new_history)::${sqlName('order_change')} FROM ${Prisma.raw(orders)}))`;

export const eventsIn = ({ saleId, entries, orderIds }: OrderEventGroup): OrderEvent[] =>
  orderIds.flatMap((orderId) => entries.map((entry) => ({ ...entry, orderId, saleId })));
