import { z } from 'zod';
import { badInput } from '../api/errors.js';
import { checked, distinctBy, idempotencyKey, listOf, MAX_INT, text, whole } from '../api/input.js';
import { MAX_ANSWER_LENGTH } from '../catalog/questions.js';
import type { SaleRecord } from '../catalog/records.js';
import { MAX_ITEMS } from '../catalog/sale-rules.js';
import type { Marked } from '../challenge/challenges.js';
import type { OrderLine } from '../orders/order-types.js';
import type { PurchaseInput } from './purchase-input.js';

/** One request to buy, checked and priced, so that nothing in it can fail a batch. */
export interface Attempt {
  buyerId: string;
  idempotencyKey: string;
  lines: OrderLine[];
  units: number;
  total: number;
  currency: string;
  /** Of the sale that it was priced from. */
  termsVersion: number;
  /** By Postgres's clock. It can never become an order after this. */
  deadlineMs: number;
  answer?: Marked;
}

const inputRule = z.object({
  token: text(200),
  lines: listOf(z.object({ itemId: z.string(), quantity: whole(1, MAX_INT) }), 1, MAX_ITEMS).superRefine(
    distinctBy('itemId'),
  ),
  challengeId: text(200).nullish(),
  answer: text(5 * MAX_ANSWER_LENGTH).nullish(),
  idempotencyKey,
});

export function toAttempt(
  sale: SaleRecord,
  buyerId: string,
  input: PurchaseInput,
  deadlineMs: number,
): Attempt {
  checked('input', inputRule, input);
  let units = 0;
  let total = 0;
  const lines = input.lines.map(({ itemId, quantity }, index): OrderLine => {
    const item = sale.items.find(({ id }) => id === itemId);
    if (!item) throw badInput(`input.lines[${index}].itemId`, 'names no item of this sale');
    units += quantity;
    total += quantity * item.price;
    return { itemId, sku: item.sku, quantity, unitPrice: item.price };
  });
  if (!Number.isSafeInteger(total)) throw badInput('input.lines', 'come to a total above 2^53 - 1');
  const { currency, termsVersion } = sale;
  return {
    buyerId,
    idempotencyKey: input.idempotencyKey,
    lines,
    units,
    total,
    currency,
    termsVersion,
    deadlineMs,
    answer: undefined,
  };
}
