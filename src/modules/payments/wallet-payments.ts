import type { Context } from '../../api/context.js';
import { Refusal } from '../../api/refusal.js';
import { closed, type Order, type OrderCommand, type OrderCommandQueue } from '../orders/index.js';
import type { WalletGate } from '../wallet/index.js';

/** The reply for an order that needs no payment or cannot take one. Undefined for a held order. */
function replyIfNotPayable(order: Order): Order | Refusal | undefined {
  if (order.paidFromWallet) return order;
  // A free order is PAID when it is created, and a client may still ask to pay it.
  if (order.total === 0 && (order.status === 'PAID' || order.status === 'REFUNDED')) return order;
  return order.status === 'HELD' ? undefined : closed(order);
}

const pay: OrderCommand = {
  usesWallet: () => true,
  decide(order, { orders, wallets }) {
    const reply = replyIfNotPayable(order);
    if (reply) return reply;
    const { buyerId, currency, total, id: orderId } = order;
    if (!wallets.post({ buyerId, currency, kind: 'PAYMENT', amount: -total, orderId }))
      return new Refusal('INSUFFICIENT_BALANCE');
    return orders.change(order, 'ORDER_PAID', 'BUYER', { paidFromWallet: true });
  },
};

export async function payFromWallet(
  orderCommands: OrderCommandQueue,
  gate: WalletGate,
  context: Context,
  orderId: string,
): Promise<Order | Refusal> {
  const loaded = await orderCommands.loadOrder(context, orderId);
  const { buyerId, currency, total: amount } = loaded.order;
  return (
    replyIfNotPayable(loaded.order) ??
    (await gate.ifAffordable({ buyerId, currency, amount }, () => orderCommands.submit(loaded, pay))) ??
    // The balance may be too low because a duplicate of this call has just paid.
    replyIfNotPayable((await orderCommands.loadOrder(context, orderId)).order) ??
    new Refusal('INSUFFICIENT_BALANCE')
  );
}
