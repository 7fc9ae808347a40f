import type { Context } from '../../api/context.js';
import { Refusal } from '../../api/refusal.js';
import { closed, type Order, type OrderCommand, type OrderCommandQueue } from '../orders/index.js';
import type { WalletGate } from '../wallet/index.js';

const pay: OrderCommand = {
  decide(order, unitOfWork) {
    if (order.paidFromWallet) return order;
    // A free order is PAID when it is created, and a client may still ask to pay it.
    if (order.total === 0 && (order.status === 'PAID' || order.status === 'REFUNDED')) return order;
    if (order.status !== 'HELD') return closed(order);
    unitOfWork.walletAmount = -order.total;
    return unitOfWork.change('ORDER_PAID', 'BUYER', { paidFromWallet: true });
  },
  onRejected: () => new Refusal('INSUFFICIENT_BALANCE'),
};

export async function payFromWallet(
  orderCommands: OrderCommandQueue,
  gate: WalletGate,
  context: Context,
  orderId: string,
): Promise<Order | Refusal> {
  const loaded = await orderCommands.loadOrder(context, orderId);
  const { status, buyerId, currency, total: amount } = loaded.snapshot.order;
  const submit = (): Promise<Order | Refusal> => orderCommands.submit(loaded, pay);
  if (status !== 'HELD') return submit();
  const result = await gate.ifAffordable({ buyerId, currency, amount }, submit);
  if (result) return result;
  // The balance may be too low because a duplicate of this call has just paid.
  const snapshot = await loaded.reload();
  return snapshot.order.status === 'HELD'
    ? new Refusal('INSUFFICIENT_BALANCE')
    : orderCommands.submit({ ...loaded, snapshot }, pay);
}
