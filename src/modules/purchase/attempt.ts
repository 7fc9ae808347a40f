import type { SaleRecord } from '../catalog/index.js';
import type { Price } from './pricing.js';

/** One request to buy, checked and priced, so that nothing in it can fail a batch. */
export interface Attempt {
  /** The cached copy that it was priced from. */
  sale: SaleRecord;
  buyerId: string;
  personId?: string;
  idempotencyKey: string;
  price: Price;
  /** By Postgres's clock. It can never become an order after this. */
  deadlineMs: number;
  /** Of the challenge that it answered, which an order spends. */
  challengeNonce?: string;
  /** In a fair line, the turn that it uses. */
  turn?: number;
}
