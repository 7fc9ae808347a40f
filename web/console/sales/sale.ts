import { sum } from '../format.js';

export interface Product {
  id: string;
  name: string;
  description: string;
  imageUrl: string | null;
}

export interface Item {
  id: string;
  sku: string;
  label: string | null;
  price: number;
  stock: number;
  remaining: number;
  availability: string;
  product: Product;
}

export interface Sale {
  id: string;
  title: string;
  phase: 'DRAFT' | 'SCHEDULED' | 'OPEN' | 'PAUSED' | 'ENDED';
  published: boolean;
  startsAt: string;
  endsAt: string;
  currency: string;
  limitPerBuyer: number;
  checkout: string;
  holdSeconds: number;
  maxAbandonedHolds: number;
  admission: string;
  turnSeconds: number;
  turnsPerSecond: number | null;
  challenge: string;
  allowProofOfWork: boolean;
  minAnswerMs: number;
  answerSpreadMs: number;
  hideCounts: boolean;
  presale: { claim: string | null; values: string[] | null } | null;
  items: Item[];
}

export interface Question {
  prompt: string;
  answers: string[];
  choices: string[] | null;
}

/** Sales are public, so without this field a key that lacks the scope, or is revoked, would be shown less and not be told. */
export const AS_ADMIN = 'products(first: 1) { nextCursor }';

export const SALE = `query ($id: ID!) { sale(id: $id) {
  id title phase published startsAt endsAt currency limitPerBuyer checkout holdSeconds maxAbandonedHolds
  admission turnSeconds turnsPerSecond
  challenge allowProofOfWork minAnswerMs answerSpreadMs hideCounts presale { claim values }
  items { id sku label price stock remaining availability product { id name description imageUrl } } } }`;

export const UPDATE_SALE =
  'mutation ($id: ID!, $input: SaleChanges!) { updateSale(saleId: $id, input: $input) { id } }';

export const unitsOf = (items: Item[], kind: 'stock' | 'remaining'): number =>
  sum(items.map((item) => item[kind]));

export const nameOf = ({ product, label }: Item): string =>
  label ? `${product.name}, ${label}` : product.name;
