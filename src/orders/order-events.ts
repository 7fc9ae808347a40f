import { storeEvents } from '../outbox/outbox.js';
import { Prisma } from '../platform/database.js';
import type { HistoryEntry } from './order-types.js';

export interface OrderEvent extends HistoryEntry {
  orderId: string;
  saleId: string;
  buyerId: string;
}

/** A statement that puts each new history entry of the CTE `orders` (id, sale_id, buyer_id, new_history) in the outbox. */
export const storeOrderEvents = (orders: string): Prisma.Sql =>
  storeEvents(Prisma.sql`
    SELECT entry || jsonb_build_object('orderId', id, 'saleId', sale_id, 'buyerId', buyer_id) AS event
    FROM ${Prisma.raw(orders)}, jsonb_array_elements(new_history) entry`);
