import { z } from 'zod';
import { badInput } from '../../api/errors.js';
import {
  currency,
  distinctBy,
  filledText,
  identifier,
  isId,
  listOf,
  MAX_INT,
  text,
  whole,
} from '../../api/input.js';
import type { Prisma, Tx } from '../../infra/postgres/database.js';
import { questionRule } from './questions.js';
import type { SaleRecord } from './records.js';
import { settingRules } from './sale-settings.js';
import { ChallengeKind } from './sale-types.js';

export const MAX_ITEMS = 100;
export const MAX_QUESTIONS = 2000;

export const itemRule = z.object({
  productId: z.string(),
  sku: identifier(100),
  label: text(200).nullish(),
  price: z.number(),
  stock: whole(0, MAX_INT),
});

export const saleRule = z.object({
  title: filledText(200),
  published: z.boolean(),
  isRehearsal: z.boolean(),
  startsAt: z.date(),
  endsAt: z.date(),
  currency,
  items: listOf(itemRule, 1, MAX_ITEMS).superRefine(distinctBy('sku')),
  checkout: z.enum(['HOLD_THEN_PAY', 'PAY_FROM_WALLET']),
  admission: z.enum(['FIRST_COME', 'FAIR_LINE']),
  challenge: z.enum(ChallengeKind),
  presale: z
    .object({ claim: identifier(200).nullish(), values: listOf(filledText(200), 1, 100).nullish() })
    .refine(({ claim, values }) => claim || !values, { path: ['claim'], error: 'must be given with values' })
    .nullish(),
  questions: listOf(questionRule, 0, MAX_QUESTIONS).nullish(),
  ...settingRules,
});

export type ItemTerms = z.infer<typeof itemRule>;
export type SaleTerms = z.infer<typeof saleRule>;

export function requireWindow(startsAtMs: number, endsAtMs: number): void {
  if (endsAtMs <= startsAtMs) throw badInput('input.endsAt', 'must be after startsAt');
}

/** A rehearsal's orders will be deleted, so no wallet entry or turn may depend on them. */
export function requirePlainIfRehearsal({
  isRehearsal,
  checkout,
  admission,
}: Pick<SaleTerms, 'isRehearsal' | 'checkout' | 'admission'>): void {
  if (isRehearsal && (checkout !== 'HOLD_THEN_PAY' || admission !== 'FIRST_COME'))
    throw badInput('input.isRehearsal', 'needs HOLD_THEN_PAY and FIRST_COME');
}

export function requireQuestions(challenge: SaleTerms['challenge'], count: number): void {
  if (challenge === 'QUIZ' && count === 0) throw badInput('input.questions', 'must not be empty for a QUIZ');
}

export async function requireProducts(tx: Tx, items: ItemTerms[]): Promise<void> {
  const ids = items.map((item) => item.productId);
  const found = await tx.product.findMany({ where: { id: { in: ids.filter(isId) } }, select: { id: true } });
  const known = new Set(found.map((product) => product.id));
  const index = ids.findIndex((id) => !known.has(id));
  if (index >= 0) throw badInput(`input.items[${index}].productId`, 'names no product');
}

/** Refuses changes that conflict with the orders or tokens of a sale that has opened. Unchanged values pass. */
export function requireFairToBuyers(sale: SaleRecord, changes: Partial<SaleTerms>, nowMs: number): void {
  const requireSame = (field: string, wanted: unknown, current: unknown, hint = ''): void => {
    if (wanted === undefined || wanted === current) return;
    throw badInput(`input.${field}`, `cannot change once the sale is open${hint}`);
  };
  requireSame('published', changes.published, true, '; pause or end it instead');
  requireSame('startsAt', changes.startsAt?.getTime(), sale.startsAtMs);
  requireSame('admission', changes.admission, sale.admission);
  requireSame('checkout', changes.checkout, sale.checkout);
  requireSame('currency', changes.currency, sale.currency);
  requireSame('items', changes.items?.length, sale.items.length, ', except for their labels and order');
  changes.items?.forEach((wanted, index) => {
    const item = sale.items.find(({ sku }) => sku === wanted.sku);
    requireSame(`items[${index}].sku`, wanted.sku, item?.sku);
    requireSame(`items[${index}].productId`, wanted.productId, item?.product.id);
    requireSame(`items[${index}].price`, wanted.price, item?.price);
    const stock = item && sale.stock.items[item.id]?.stock;
    requireSame(`items[${index}].stock`, wanted.stock, stock, '; use adjustStock');
  });
  if ((changes.limitPerBuyer ?? sale.limitPerBuyer) < sale.limitPerBuyer) {
    throw badInput('input.limitPerBuyer', 'cannot be lowered once the sale is open');
  }
  const endsAtMs = changes.endsAt?.getTime() ?? sale.endsAtMs;
  if (endsAtMs !== sale.endsAtMs && endsAtMs <= nowMs) {
    throw badInput('input.endsAt', 'must be in the future; endSale ends a sale now');
  }
}

/** Refuses changes that would remove buyers' places in a fair line, or make those places useless. */
export async function requireFairToEntrants(
  tx: Tx,
  sale: SaleRecord,
  changes: Partial<SaleTerms>,
): Promise<void> {
  const isAnyoneWaiting = async (where: Prisma.FairLineEntryWhereInput = {}): Promise<unknown> =>
    sale.admission === 'FAIR_LINE' &&
    tx.fairLineEntry.findFirst({
      where: { saleId: sale.id, state: 'WAITING', ...where },
      select: { ticket: true },
    });
  if ((changes.admission ?? sale.admission) !== sale.admission && (await isAnyoneWaiting()))
    throw badInput('input.admission', 'cannot change while buyers are in line');
  if ((changes.limitPerBuyer ?? sale.limitPerBuyer) < sale.limitPerBuyer && (await isAnyoneWaiting()))
    throw badInput('input.limitPerBuyer', 'cannot be lowered while buyers are in line');
  for (const { id: itemId, sku } of sale.items) {
    const isDropped = changes.items?.every((item) => item.sku !== sku);
    if (isDropped && (await isAnyoneWaiting({ lines: { array_contains: [{ itemId }] } })))
      throw badInput('input.items', `must keep the SKU ${sku}, which buyers are in line for`);
  }
}

/** An ended sale cannot reopen: buyers have been told that it is over, and have left. */
export function requireStaysEnded(sale: SaleRecord, changes: Partial<SaleTerms>): void {
  if (changes.published === false) throw badInput('input.published', 'cannot change once the sale has ended');
  if (changes.endsAt && changes.endsAt.getTime() !== sale.endsAtMs) {
    throw badInput('input.endsAt', 'cannot change once the sale has ended');
  }
}
