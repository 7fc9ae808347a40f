import { CHUNK, storeEvents } from '../outbox/outbox.js';
import { Prisma } from '../platform/database.js';
import type { HistoryEntry } from './order-types.js';

export interface OrderEvent extends HistoryEntry {
  orderId: string;
  saleId: string;
}

/** The orders of one sale to which the same things happened at once, as in a rush nearly all of a batch do. */
export interface OrderNews {
  saleId: string;
  entries: HistoryEntry[];
  orderIds: string[];
  /** Of each order. */
  buyerIds: string[];
}

/** A statement that puts the CTE `orders` (id, sale_id, buyer_id, new_history) in the outbox, as `OrderNews`. */
export const storeOrderEvents = (orders: string): Prisma.Sql =>
  storeEvents(Prisma.sql`
    SELECT chunk, json_build_object(
      'saleId', sale_id, 'entries', new_history, 'orderIds', array_agg(id), 'buyerIds', array_agg(buyer_id)) AS event
    FROM (SELECT *, ${CHUNK} FROM ${Prisma.raw(orders)} WHERE new_history <> '[]') o GROUP BY chunk, sale_id, new_history`);

export const eventsIn = ({ saleId, entries, orderIds }: OrderNews): OrderEvent[] =>
  orderIds.flatMap((orderId) => entries.map((entry) => ({ ...entry, orderId, saleId })));
