import { randomUUID } from 'node:crypto';
import { badInput } from '../../api/errors.js';
import { isErased } from '../buyers/index.js';
import {
  type Command,
  type CommandContext,
  isSameKey,
  type OrderPayment,
  type StoredOrder,
} from '../orders/index.js';
import { type Payment, type PaymentInput, paymentOf } from './payment-types.js';

/** A free order is PAID from the outset, but the shop may still charge once for its tax and shipping. */
const awaitsExtras = ({ status, total, paidFromWallet, payments }: StoredOrder): boolean =>
  status === 'PAID' &&
  total === 0 &&
  !paidFromWallet &&
  payments.every(({ outcome }) => outcome !== 'APPLIED');

function obstacleTo(
  input: PaymentInput,
  order: StoredOrder,
  { orders, allowances, keptByFairLine, blockedBuyers }: CommandContext,
): OrderPayment['reason'] {
  const isRightAmount = input.amount === order.total && input.currency === order.currency;
  if (awaitsExtras(order)) return isRightAmount ? null : 'WRONG_AMOUNT';
  if (order.status === 'PAID' || order.status === 'REFUNDED') return 'ALREADY_PAID';
  if (order.status === 'CANCELLED') return 'CANCELLED';
  if (isErased(order.buyerId)) return 'BUYER_ERASED';
  if (!isRightAmount) return 'WRONG_AMOUNT';
  if (order.status !== 'EXPIRED') return null;
  if (blockedBuyers.has(order.buyerId)) return 'BUYER_BLOCKED';
  return keptByFairLine.has(order.id) || !orders.hasRoomFor(order, allowances) ? 'TOO_LATE' : null;
}

/** The money has been taken, so it is always recorded: as applied, or as owed back. */
export const confirm = (input: PaymentInput): Command<Payment> => ({
  reference: input.reference,
  decide(order, context) {
    const { reference, currency, amount } = input;
    const extraAmount = input.extraAmount ?? 0;
    if (context.usedReferences.has(reference)) {
      const earlier = order.payments.find((payment) => isSameKey(payment.reference, reference));
      if (earlier?.amount === amount && earlier.currency === currency && earlier.extraAmount === extraAmount)
        return { ...earlier, order };
      throw badInput(
        'input.reference',
        `was already confirmed ${earlier ? 'with another amount, extraAmount or currency' : 'for another order'}`,
      );
    }
    context.usedReferences.add(reference);
    const id = randomUUID();
    const reason = obstacleTo(input, order, context);
    const outcome = reason ? 'OWED_BACK' : 'APPLIED';
    const payment: OrderPayment = {
      id,
      reference,
      currency,
      amount,
      extraAmount,
      outcome,
      reason,
      receivedAt: context.orders.nowMs,
      settledAt: null,
    };
    const eventIfApplied = order.status === 'PAID' ? 'PAYMENT_APPLIED' : 'ORDER_PAID';
    const event = reason ? 'PAYMENT_OWED_BACK' : eventIfApplied;
    return {
      ...payment,
      order: context.orders.change(
        order,
        event,
        'ADMIN',
        { payments: [...order.payments, payment] },
        { paymentId: id },
      ),
    };
  },
});

export const settle = (paymentId: string): Command<Payment> => ({
  decide(order, { orders }) {
    const { outcome, settledAt } = paymentOf(order, paymentId);
    if (outcome !== 'OWED_BACK')
      throw badInput('paymentId', 'names a payment that was applied; refundOrder undoes that');
    if (settledAt !== null) return paymentOf(order, paymentId);
    const payments = order.payments.map((payment) =>
      payment.id === paymentId ? { ...payment, settledAt: orders.nowMs } : payment,
    );
    return paymentOf(
      orders.change(order, 'PAYMENT_SETTLED', 'ADMIN', { payments }, { paymentId }),
      paymentId,
    );
  },
});
