import { ask, askAll } from '../api.js';
import { type Activity, GET_ACTIVITY, GET_LIVE_SALE, type LiveSale } from '../generated.js';
import { unitsOf } from './sale.js';

const KEPT_FOR_MS = 600_000;

export interface Reading {
  /** By the server's clock. */
  atMs: number;
  /** By SKU. */
  remaining: Record<string, number>;
  /** Missing where it could not be read. */
  activity?: Activity;
}

export interface Watched {
  sale: LiveSale;
  now: Reading;
  /** Oldest first, up to and with `now`. */
  readings: Reading[];
}

/** Kept outside the views, so that the charts survive a visit to another page. */
const histories = new Map<string, Reading[]>();

export async function watchSale(id: string): Promise<Watched> {
  const [{ serverTime, sale }, activity] = await Promise.all([
    askAll(GET_LIVE_SALE, { id }),
    // Activity comes from Redis. The page must work while Redis is down, so that the sale can still be paused.
    ask(GET_ACTIVITY, { id }).catch(() => undefined),
  ]);
  if (!sale) throw new Error('There is no such sale.');
  const remaining = Object.fromEntries(sale.items.map((item) => [item.sku, unitsOf(item, 'remaining')]));
  const now = { atMs: Date.parse(serverTime), remaining, activity };
  const earlier = (histories.get(id) ?? []).filter(
    ({ atMs }) => atMs > now.atMs - KEPT_FOR_MS && atMs < now.atMs,
  );
  const readings = [...earlier, now];
  histories.set(id, readings);
  return { sale, now, readings };
}
