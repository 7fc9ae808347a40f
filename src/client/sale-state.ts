import type { Access, Line, OrderDetails, Sale } from './documents.js';
import type { Progress } from './purchase-request.js';

/** Immutable: each change creates a new object. */
export interface SaleState {
  /** Unset until it has loaded. */
  sale?: Sale;
  /** Unset until it has loaded, and for a visitor who is not signed in. */
  access?: Access;
  /** The buyer's orders in this sale, newest first. */
  orders: readonly OrderDetails[];
  /** The wallet's balance in the sale's currency. It is read only when there is something to pay for. */
  balance?: number;
  /** Set while a purchase, or a change to the place in line, is under way. */
  progress?: Progress;
  connection: 'CONNECTING' | 'LIVE' | 'POLLING' | 'OFFLINE';
  /** Why part of the state is no longer updated: NOT_FOUND for the sale, or UNAUTHENTICATED for the buyer. */
  error?: Error;
}

const unitsIn = (lines: { quantity: number }[]): number =>
  lines.reduce((sum, line) => sum + line.quantity, 0);

/** Whether the order holds units, or has bought them. */
export const stands = ({ status }: Pick<OrderDetails, 'status'>): boolean =>
  status === 'HELD' || status === 'PAID';

/** How many more units this account may buy under the sale's limit. */
export function allowanceOf({ sale, orders }: SaleState): number {
  const standing = orders.filter(stands);
  const ordered = unitsIn(standing.flatMap((order) => order.lines));
  const refunded = unitsIn(standing.flatMap((order) => order.refunds).flatMap((refund) => refund.lines));
  return Math.max((sale?.limitPerBuyer ?? 0) - ordered + refunded, 0);
}

/** Why these lines cannot be bought, if one of their items has no free unit. */
export function shortageOf({ items }: Sale, lines: Line[]): 'ALL_HELD' | 'SOLD_OUT' | undefined {
  const wanted = items.filter(({ id }) => lines.some(({ itemId }) => itemId === id));
  return (['SOLD_OUT', 'ALL_HELD'] as const).find((code) =>
    wanted.some((item) => item.availability === code),
  );
}

/** Keeps each order's highest version, since updates can arrive out of order. Returns `known` if nothing is new. */
export function mergeOrders(
  known: readonly OrderDetails[],
  arrived: OrderDetails[],
): readonly OrderDetails[] {
  const byId = new Map(known.map((order) => [order.id, order]));
  const newer = arrived.filter((order) => order.version > (byId.get(order.id)?.version ?? 0));
  if (newer.length === 0) return known;
  for (const order of newer) byId.set(order.id, order);
  return [...byId.values()].sort((a, b) => Date.parse(b.createdAt) - Date.parse(a.createdAt));
}
