import type { Db } from '../../infra/postgres/database.js';
import type { TurnEvent } from '../fair-line/index.js';
import { type Order, type OrderEvent, readOrders, withNetQuantities } from '../orders/index.js';
import type { Delivery } from './deliveries.js';

/** ORDER_HOLD_EXTENDED is sent as `order.hold_extended`. */
const typeOf = (event: string): string => event.toLowerCase().replace('_', '.');

/**
 * The event, and its order as it was then. The address is left out: it can change
 * until the order is fulfilled, and must not stay in queues after it is erased.
 */
function orderData({ event, version, status, actor, paymentId }: OrderEvent, order: Order): object {
  const payment = order.payments.find(({ id }) => id === paymentId);
  const refundsSoFar = order.history.filter(
    (entry) => entry.event.endsWith('REFUNDED') && entry.version <= version,
  );
  const refunds = order.refunds.slice(0, refundsSoFar.length);
  const refund = event.endsWith('REFUNDED') ? refunds.at(-1) : undefined;
  return {
    orderId: order.id,
    version,
    status,
    actor,
    saleId: order.saleId,
    buyerId: order.buyerId,
    lines: withNetQuantities(order.lines, refunds),
    total: order.total,
    currency: order.currency,
    payment: payment && {
      id: payment.id,
      reference: payment.reference,
      amount: payment.amount,
      extraAmount: payment.extraAmount,
      currency: payment.currency,
      outcome: payment.outcome,
      reason: payment.reason,
    },
    refund: refund && { lines: refund.lines, amount: refund.amount, restocked: refund.restocked },
  };
}

function turnData({ saleId, ticket, turn, lines, expiresAtMs }: TurnEvent, buyerId?: string): object {
  return { saleId, buyerId, ticket, turn, lines, expiresAt: new Date(expiresAtMs).toISOString() };
}

/** The body of each webhook: its event, plus data from the order or the fair line's entry. */
export async function payloadsOf(db: Db, deliveries: Delivery[]): Promise<string[]> {
  const events = deliveries.map(({ event }) => event);
  const orderIds = events.flatMap((event) => ('orderId' in event ? event.orderId : []));
  const tickets = events.flatMap((event) => ('ticket' in event ? event.ticket : []));
  const orders = orderIds.length > 0 ? await readOrders(db, orderIds) : [];
  const entries =
    tickets.length > 0
      ? await db.fairLineEntry.findMany({
          where: { ticket: { in: tickets } },
          select: { ticket: true, buyerId: true },
        })
      : [];
  return events.map((event) =>
    JSON.stringify({
      type: typeOf(event.event),
      timestamp: new Date(event.at).toISOString(),
      data:
        'orderId' in event
          ? orderData(event, orders.shift() as Order)
          : turnData(event, entries.find(({ ticket }) => ticket === event.ticket)?.buyerId),
    }),
  );
}
