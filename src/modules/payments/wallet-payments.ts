import type { Context } from '../../api/context.js';
import { Refusal } from '../../api/refusal.js';
import { closed, type Order, type OrderCommand, type OrderCommandQueue } from '../orders/index.js';
import type { WalletGate } from '../wallet/index.js';

/** The answer for an order that is past paying, or nothing for one that is held. */
function answerIfOver(order: Order): Order | Refusal | undefined {
  if (order.paidFromWallet) return order;
  // A free order is paid from the outset, and a client may still ask to pay it.
  if (order.total === 0 && (order.status === 'PAID' || order.status === 'REFUNDED')) return order;
  return order.status === 'HELD' ? undefined : closed(order);
}

const pay: OrderCommand = {
  usesWallet: () => true,
  decide(order, { orders, wallets }) {
    const over = answerIfOver(order);
    if (over) return over;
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
  const target = await orderCommands.target(context, orderId);
  const { buyerId, currency, total: amount } = target.order;
  return (
    answerIfOver(target.order) ??
    (await gate.ifAffordable({ buyerId, currency, amount }, () => orderCommands.submit(target, pay))) ??
    // The money may be missing because a twin of this call has just paid.
    answerIfOver((await orderCommands.target(context, orderId)).order) ??
    new Refusal('INSUFFICIENT_BALANCE')
  );
}
