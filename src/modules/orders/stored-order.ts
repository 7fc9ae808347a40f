import type { Address } from './address.js';
import { Order, type PricedLine } from './order-types.js';
import { withNetQuantities } from './stock-usage.js';

/** An order with the columns that the API does not show. */
export interface StoredOrder extends Order {
  personId: string | null;
  challengeNonce: string | null;
  extendedMs: number;
  /** The arguments of each extendHold, to recognise a retry. */
  extensions: { key: string; seconds: number }[];
  address: Address | null;
}

/** An order as Postgres returns it. `toOrder` adds the net quantities. */
export type OrderRow = Omit<StoredOrder, 'lines'> & { lines: PricedLine[] };

// A GraphQL union identifies its members by class.
export const toOrder = (fields: OrderRow): StoredOrder =>
  Object.assign(new Order(), fields, { lines: withNetQuantities(fields.lines, fields.refunds) });
