import { storeEvents } from '../outbox/outbox.js';
import { Prisma } from '../platform/database.js';

export interface OrderEvent {
  type: 'order.created' | 'order.updated';
  orderId: string;
  version: number;
  saleId: string;
  buyerId: string;
}

/** A statement that puts one event in the outbox for each row of the CTE `orders`. */
export const storeOrderEvents = (type: OrderEvent['type'], orders: string): Prisma.Sql =>
  storeEvents(Prisma.sql`
    SELECT json_build_object(
      'type', ${type}::text, 'orderId', id, 'version', version, 'saleId', sale_id, 'buyerId', buyer_id) AS event
    FROM ${Prisma.raw(orders)}`);
