import type { WatchOptions } from './access-watch.js';
import { RequestError, run, runPublic } from './api.js';
import {
  type OrderDetails,
  POLL_ORDERS,
  POLL_SALE,
  type Sale,
  SERVER_TIME,
  WATCH_ORDERS,
  WATCH_SALE,
} from './documents.js';
import type { FeedSource } from './feed.js';
import type { ServerClock } from './server-clock.js';

/** Each such poll is a read in Postgres, and an order seldom changes unless its buyer changes it. */
const ORDERS_REST_MS = 8000;

type Source<Data, Value> = Omit<FeedSource<Data, Value>, 'onValue' | 'onFailure'>;

export function saleSource(
  { url, saleId }: WatchOptions,
  clock: ServerClock,
): Source<{ saleUpdates: { serverTime: string; sale: Sale } }, Sale> {
  // Apart from the sale, which a CDN can then give even when the server is too busy to tell the time.
  const readClock = (): Promise<void> =>
    runPublic(url, SERVER_TIME, {}).then(
      ({ serverTime }) => clock.read(serverTime),
      () => {},
    );
  return {
    saleId,
    subscription: WATCH_SALE,
    read({ saleUpdates: { serverTime, sale } }) {
      clock.read(serverTime);
      return sale;
    },
    async fetch() {
      const [{ sale }] = await Promise.all([
        runPublic(url, POLL_SALE, { saleId }),
        clock.isStale && readClock(),
      ]);
      if (!sale) throw new RequestError('There is no such sale.', 'NOT_FOUND');
      return sale;
    },
  };
}

export function ordersSource(options: WatchOptions): Source<{ orderUpdates: OrderDetails }, OrderDetails[]> {
  const { saleId } = options;
  return {
    saleId,
    subscription: WATCH_ORDERS,
    read: ({ orderUpdates }) => [orderUpdates],
    fetch: async () => (await run(options, POLL_ORDERS, { saleId })).myOrders.nodes,
    isIncremental: true,
    restMs: ORDERS_REST_MS,
  };
}
