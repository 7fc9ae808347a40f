import type { Order } from '../orders/order-types.js';
import type { Delivery } from './deliveries.js';

/** ORDER_HOLD_EXTENDED is sent as `order.hold_extended`. */
const typeOf = (event: string): string => event.toLowerCase().replace('_', '.');

/**
 * The event, and the facts about its order that never change. The address is left out: it can change
 * until the order is fulfilled, and must not linger in queues once it is erased.
 */
export function payloadOf(
  { event: { event, at, version, status, actor, paymentId } }: Delivery,
  order: Order,
): string {
  const payment = order.payments.find(({ id }) => id === paymentId);
  const refund = event.endsWith('REFUNDED')
    ? order.refunds[
        order.history.filter((entry) => entry.event.endsWith('REFUNDED') && entry.version < version).length
      ]
    : undefined;
  return JSON.stringify({
    type: typeOf(event),
    timestamp: new Date(at).toISOString(),
    data: {
      orderId: order.id,
      version,
      status,
      actor,
      saleId: order.saleId,
      buyerId: order.buyerId,
      lines: order.lines,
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
    },
  });
}
