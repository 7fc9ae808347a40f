import { z } from 'zod';
import { answeredRules } from '../abuse/examiner.js';
import type { Buyer } from '../api/context.js';
import { type ApiError, badInput } from '../api/errors.js';
import { checked, idempotencyKey, text } from '../api/input.js';
import type { SaleRecord } from '../catalog/records.js';
import type { Marked } from '../challenge/challenges.js';
import type { PricedLine } from '../orders/order-types.js';
import { linesRule, strangerIn } from '../stock/line-input.js';
import type { PurchaseInput } from './purchase-input.js';

/** One request to buy, checked and priced, so that nothing in it can fail a batch. */
export interface Attempt {
  buyerId: string;
  personId?: string;
  idempotencyKey: string;
  lines: PricedLine[];
  units: number;
  total: number;
  currency: string;
  paysFromWallet: boolean;
  /** Of the sale that it was priced from. */
  termsVersion: number;
  /** By Postgres's clock. It can never become an order after this. */
  deadlineMs: number;
  answer?: Marked;
  /** In a fair line, the turn that it uses. */
  turn?: number;
}

const inputRule = z.compile(
  z.object({
    token: text(200),
    lines: linesRule,
    ...answeredRules,
    idempotencyKey,
  }),
);

export function checkInput(input: PurchaseInput): void {
  checked('input', inputRule, input);
}

/** Gives an error if the input does not fit the sale as this process knows it. */
export function toAttempt(
  sale: SaleRecord,
  { buyerId, personId }: Buyer,
  input: PurchaseInput,
  deadlineMs: number,
): Attempt | ApiError {
  const stranger = strangerIn(sale, input.lines);
  if (stranger) return stranger;
  const lines: PricedLine[] = [];
  let units = 0;
  let total = 0;
  for (const { itemId, quantity } of input.lines) {
    const item = sale.items.find(({ id }) => id === itemId) as SaleRecord['items'][number];
    units += quantity;
    total += quantity * item.price;
    lines.push({ itemId, sku: item.sku, quantity, unitPrice: item.price });
  }
  if (!Number.isSafeInteger(total)) return badInput('input.lines', 'come to a total above 2^53 - 1');
  const { currency, termsVersion } = sale;
  return {
    buyerId,
    personId,
    idempotencyKey: input.idempotencyKey,
    lines,
    units,
    total,
    currency,
    paysFromWallet: sale.checkout === 'PAY_FROM_WALLET',
    termsVersion,
    deadlineMs,
    answer: undefined,
    turn: undefined,
  };
}
