import { randomUUID } from 'node:crypto';
import { badInput } from '../../api/errors.js';
import { Refusal } from '../../api/refusal.js';
import { isErased } from '../buyers/index.js';
import { type Line, sameLines, unitsOf } from '../inventory/index.js';
import {
  allows,
  closed,
  isSameKey,
  type Order,
  type OrderCommand,
  type OrderUnitOfWork,
  unrefundedLines,
} from '../orders/index.js';
import { recordPayment } from './provider-payments.js';

export interface RefundRequest {
  /** If not given, all units that have not been refunded yet. */
  lines?: Line[] | null;
  restock: boolean;
  idempotencyKey: string;
}

function replayOf(request: RefundRequest, order: Order): Order | Refusal | undefined {
  const index = order.refunds.findIndex(({ idempotencyKey }) =>
    isSameKey(idempotencyKey, request.idempotencyKey),
  );
  const earlier = order.refunds[index];
  if (!earlier) return undefined;
  const lines = request.lines ?? unrefundedLines({ ...order, refunds: order.refunds.slice(0, index) });
  return earlier.restocked === request.restock && sameLines(earlier.lines, lines)
    ? order
    : new Refusal('KEY_REUSED');
}

function priceOf(lines: Line[], order: Order): number {
  const left = unrefundedLines(order);
  return lines.reduce((amount, { itemId, quantity }, index) => {
    const ordered = order.lines.find((line) => line.itemId === itemId);
    if (!ordered) throw badInput(`lines[${index}].itemId`, 'names no item of this order');
    const refundable = left.find((line) => line.itemId === itemId)?.quantity ?? 0;
    if (quantity > refundable)
      throw badInput(`lines[${index}].quantity`, `is more than the ${refundable} not yet refunded`);
    return amount + quantity * ordered.unitPrice;
  }, 0);
}

/** Nobody can spend from an erased buyer's wallet, so the refund is recorded as a payment that the shop owes back. */
function oweBack(unitOfWork: OrderUnitOfWork, currency: string, amount: number): Order {
  const id = randomUUID();
  const details = { reference: `refund-${id}`, currency, amount, extraAmount: 0 };
  return recordPayment(unitOfWork, { ...details, reason: 'WALLET_ERASED' }, id).order;
}

export const refund = (request: RefundRequest): OrderCommand => ({
  decide(order, unitOfWork) {
    const replay = replayOf(request, order);
    if (replay) return replay;
    if (!allows(order, 'ORDER_REFUNDED')) return closed(order);
    const left = unrefundedLines(order);
    const lines = request.lines ?? left;
    const amount = priceOf(lines, order);
    const refunds = [
      ...order.refunds,
      {
        idempotencyKey: request.idempotencyKey,
        lines,
        amount,
        restocked: request.restock,
        at: unitOfWork.nowMs,
      },
    ];
    const event = unitsOf(lines) < unitsOf(left) ? 'ORDER_PARTLY_REFUNDED' : 'ORDER_REFUNDED';
    const refunded = unitOfWork.change(event, 'ADMIN', { refunds });
    if (!order.paidFromWallet || amount === 0) return refunded;
    if (isErased(order.buyerId)) return oweBack(unitOfWork, order.currency, amount);
    unitOfWork.walletAmount = amount;
    return refunded;
  },
  onRejected() {
    throw badInput('orderId', "names an order whose refund would take the wallet's balance above 2^53 - 1");
  },
});
