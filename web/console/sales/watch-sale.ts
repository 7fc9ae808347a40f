import { ask, askAll } from '../api.js';
import { AS_ADMIN, type Sale } from './sale.js';

const KEPT_FOR_MS = 600_000;

export interface Activity {
  buyersOnline: number;
  orders: number;
  refusals: { code: string; count: number }[];
}

export interface Reading {
  /** By the server's clock. */
  atMs: number;
  /** By SKU. */
  remaining: Record<string, number>;
  /** Missing where it could not be read. */
  activity?: Activity;
}

export interface Watched {
  sale: Sale;
  now: Reading;
  /** Oldest first, up to and with `now`. */
  readings: Reading[];
}

const STATE = `query ($id: ID!) { serverTime ${AS_ADMIN}
  sale(id: $id) { id title phase startsAt endsAt currency admission
    items { id sku label price stock remaining availability product { name } } } }`;
const ACTIVITY = 'query ($id: ID!) { activity(saleId: $id) { buyersOnline orders refusals { code count } } }';

/** Outside any view, so that the charts are still there after a look at an order. */
const histories = new Map<string, Reading[]>();

export async function watchSale(id: string): Promise<Watched> {
  const [{ serverTime, sale }, activity] = await Promise.all([
    askAll<{ serverTime: string; sale: Sale | null }>(STATE, { id }),
    // It comes from Redis, and the sale must be in reach, to be paused, while Redis is not.
    ask<Activity>(ACTIVITY, { id }).catch(() => undefined),
  ]);
  if (!sale) throw new Error('There is no such sale.');
  const remaining = Object.fromEntries(sale.items.map((item) => [item.sku, item.remaining]));
  const now = { atMs: Date.parse(serverTime), remaining, activity };
  const earlier = (histories.get(id) ?? []).filter(
    ({ atMs }) => atMs > now.atMs - KEPT_FOR_MS && atMs < now.atMs,
  );
  const readings = [...earlier, now];
  histories.set(id, readings);
  return { sale, now, readings };
}
