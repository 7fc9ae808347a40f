import { randomUUID } from 'node:crypto';
import { badInput } from '../../api/errors.js';
import { isErased } from '../buyers/index.js';
import {
  type Command,
  isSameKey,
  type OrderPayment,
  type OrderUnitOfWork,
  type StoredOrder,
} from '../orders/index.js';
import { type Payment, type PaymentInput, paymentOf } from './payment-types.js';

/** A free order is PAID when it is created, but the shop may still charge once for its tax and shipping. */
const awaitsExtras = ({ status, total, paidFromWallet, payments }: StoredOrder): boolean =>
  status === 'PAID' &&
  total === 0 &&
  !paidFromWallet &&
  payments.every(({ outcome }) => outcome !== 'APPLIED');

function reasonToOweBack(
  input: PaymentInput,
  order: StoredOrder,
  { snapshot }: OrderUnitOfWork,
): OrderPayment['reason'] {
  const isRightAmount = input.amount === order.total && input.currency === order.currency;
  if (awaitsExtras(order)) return isRightAmount ? null : 'WRONG_AMOUNT';
  if (order.status === 'PAID' || order.status === 'REFUNDED') return 'ALREADY_PAID';
  if (order.status === 'CANCELLED') return 'CANCELLED';
  if (isErased(order.buyerId)) return 'BUYER_ERASED';
  if (!isRightAmount) return 'WRONG_AMOUNT';
  return snapshot.latePaymentObstacle;
}

/** Adds a payment to an order. It is owed back if it has a `reason`, and applied otherwise. */
export function recordPayment(
  unitOfWork: OrderUnitOfWork,
  details: Pick<OrderPayment, 'reference' | 'currency' | 'amount' | 'extraAmount' | 'reason'>,
  id = randomUUID(),
): Payment {
  const order = unitOfWork.after;
  const outcome = details.reason ? 'OWED_BACK' : 'APPLIED';
  const payment: OrderPayment = { ...details, id, outcome, receivedAt: unitOfWork.nowMs, settledAt: null };
  const eventIfApplied = order.status === 'PAID' ? 'PAYMENT_APPLIED' : 'ORDER_PAID';
  const event = details.reason ? 'PAYMENT_OWED_BACK' : eventIfApplied;
  const payments = [...order.payments, payment];
  return { ...payment, order: unitOfWork.change(event, 'ADMIN', { payments }, { paymentId: id }) };
}

/** The provider has already taken the money, so the payment is always recorded: as applied, or as owed back. */
export const confirm = (input: PaymentInput): Command<Payment> => ({
  decide(order, unitOfWork) {
    const { reference, currency, amount } = input;
    const extraAmount = input.extraAmount ?? 0;
    const earlier = order.payments.find((payment) => isSameKey(payment.reference, reference));
    if (!earlier) {
      const reason = reasonToOweBack(input, order, unitOfWork);
      return recordPayment(unitOfWork, { reference, currency, amount, extraAmount, reason });
    }
    if (earlier.amount === amount && earlier.currency === currency && earlier.extraAmount === extraAmount)
      return { ...earlier, order };
    throw badInput('input.reference', 'was already confirmed with another amount, extraAmount or currency');
  },
  onRejected() {
    throw badInput('input.reference', 'was already confirmed for another order');
  },
});

export const settle = (paymentId: string): Command<Payment> => ({
  decide(order, unitOfWork) {
    const { outcome, settledAt } = paymentOf(order, paymentId);
    if (outcome !== 'OWED_BACK')
      throw badInput('paymentId', 'names a payment that was applied; refundOrder undoes that');
    if (settledAt !== null) return paymentOf(order, paymentId);
    const payments = order.payments.map((payment) =>
      payment.id === paymentId ? { ...payment, settledAt: unitOfWork.nowMs } : payment,
    );
    const settled = unitOfWork.change('PAYMENT_SETTLED', 'ADMIN', { payments }, { paymentId });
    return paymentOf(settled, paymentId);
  },
});
