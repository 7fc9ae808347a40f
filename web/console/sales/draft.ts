// A sale as text for the form, and the conversion from that to the API's input.

import { amountText, NumberError, parseAmount } from '../../../src/client/amounts.js';
import type {
  Admission,
  ChallengeKind,
  Checkout,
  ProductInput,
  Question,
  SaleInput,
  SaleSettings,
} from '../generated.js';

export type ItemDraft = Record<'sku' | 'label' | 'price' | 'stock', string>;
export type QuestionDraft = Record<keyof Question, string>;

export interface ProductDraft extends Record<'name' | 'description' | 'imageUrl', string> {
  /** Set if the product already exists. */
  id?: string;
  items: ItemDraft[];
}

export const NEW_ITEM: ItemDraft = { sku: '', label: '', price: '', stock: '' };
export const NEW_PRODUCT: ProductDraft = { name: '', description: '', imageUrl: '', items: [NEW_ITEM] };
export const NEW_QUESTION: QuestionDraft = { prompt: '', answers: '', choices: '' };

export const NEW_DRAFT = {
  title: '',
  published: true,
  startsAt: '',
  endsAt: '',
  currency: '',
  hideCounts: false,
  limitPerBuyer: '1',
  checkout: 'HOLD_THEN_PAY' as Checkout,
  holdSeconds: '900',
  maxAbandonedHolds: '3',
  admission: 'FIRST_COME' as Admission,
  turnSeconds: '120',
  turnsPerSecond: '',
  challenge: 'CAPTCHA' as ChallengeKind,
  allowProofOfWork: false,
  minAnswerMs: '2000',
  answerSpreadMs: '3000',
  isPresale: false,
  claim: '',
  values: '',
  products: [NEW_PRODUCT],
  questions: [] as QuestionDraft[],
};

export type Draft = typeof NEW_DRAFT;

function localTime(instant: string): string {
  const date = new Date(instant);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000)
    .toISOString()
    .slice(0, 19)
    .replace(/:00$/, '');
}

function productDraftsOf({ items, currency }: SaleSettings): ProductDraft[] {
  const products = new Map(items.map(({ product }) => [product.id, product]));
  return [...products.values()].map((product) => ({
    ...product,
    imageUrl: product.imageUrl ?? '',
    items: items
      .filter((item) => item.product.id === product.id)
      .map(({ sku, label, price, stock }) => ({
        sku,
        label: label ?? '',
        price: amountText(price, currency),
        stock: String(stock ?? ''),
      })),
  }));
}

export const draftOf = (sale: SaleSettings, questions: Question[]): Draft => ({
  ...sale,
  startsAt: localTime(sale.startsAt),
  endsAt: localTime(sale.endsAt),
  limitPerBuyer: String(sale.limitPerBuyer),
  holdSeconds: String(sale.holdSeconds),
  maxAbandonedHolds: String(sale.maxAbandonedHolds),
  turnSeconds: String(sale.turnSeconds),
  turnsPerSecond: String(sale.turnsPerSecond ?? ''),
  minAnswerMs: String(sale.minAnswerMs),
  answerSpreadMs: String(sale.answerSpreadMs),
  isPresale: sale.presale !== null,
  claim: sale.presale?.claim ?? '',
  values: sale.presale?.values?.join('\n') ?? '',
  products: productDraftsOf(sale),
  questions: questions.map(({ prompt, answers, choices }) => ({
    prompt,
    answers: answers.join('\n'),
    choices: choices?.join('\n') ?? '',
  })),
});

function linesOf(text: string): string[] | null {
  const lines = text
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);
  return lines.length > 0 ? lines : null;
}

/** The error has the same format as the API's field errors, so that the form shows both in the same way. */
function priceOf(text: string, currency: string, index: number): number {
  try {
    return parseAmount(text, currency);
  } catch (error) {
    throw error instanceof NumberError
      ? new Error(`input.items[${index}].price "${text}" ${error.message}.`)
      : error;
  }
}

export const productInputOf = ({ name, description, imageUrl }: ProductDraft): ProductInput => ({
  name,
  description,
  imageUrl: imageUrl.trim() || null,
});

/** A product that has not been created yet has an empty id. */
export const saleInputOf = (draft: Draft): SaleInput => ({
  title: draft.title,
  published: draft.published,
  startsAt: new Date(draft.startsAt).toISOString(),
  endsAt: new Date(draft.endsAt).toISOString(),
  currency: draft.currency.toUpperCase(),
  hideCounts: draft.hideCounts,
  limitPerBuyer: Number(draft.limitPerBuyer),
  checkout: draft.checkout,
  holdSeconds: Number(draft.holdSeconds),
  maxAbandonedHolds: Number(draft.maxAbandonedHolds),
  admission: draft.admission,
  turnSeconds: Number(draft.turnSeconds),
  turnsPerSecond: draft.turnsPerSecond ? Number(draft.turnsPerSecond) : null,
  challenge: draft.challenge,
  allowProofOfWork: draft.allowProofOfWork,
  minAnswerMs: Number(draft.minAnswerMs),
  answerSpreadMs: Number(draft.answerSpreadMs),
  presale: draft.isPresale ? { claim: draft.claim.trim() || null, values: linesOf(draft.values) } : null,
  items: draft.products
    .flatMap(({ id = '', items }) => items.map((item) => ({ ...item, productId: id })))
    .map(({ productId, sku, label, price, stock }, index) => ({
      productId,
      sku,
      label: label || null,
      price: priceOf(price, draft.currency.toUpperCase(), index),
      stock: Number(stock),
    })),
  questions: draft.questions.map(({ prompt, answers, choices }) => ({
    prompt,
    answers: linesOf(answers) ?? [],
    choices: linesOf(choices),
  })),
});
