import type { WatchOptions } from './access-watch.js';
import { type Operation, RequestError, type Runner, run, runPublic } from './api.js';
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
const ORDERS_POLL_MS = 8000;

type Source<Data, Value> = Omit<FeedSource<Data, Value>, 'onValue' | 'onFailure'>;

export function saleSource(
  options: WatchOptions,
  clock: ServerClock,
): Source<{ saleUpdates: { serverTime: string; sale: Sale } }, Sale> {
  const { url, saleId } = options;
  // If load shedding rejects the public request, retry signed in: buyers with a turn or an order have priority.
  const ask = <Data, Variables extends object>(
    query: Operation<Data, Variables>,
    variables: NoInfer<Variables>,
  ): Promise<Data> =>
    runPublic(url, query, variables).catch(async (error: RequestError) => {
      if (error.retryAfterMs === undefined || !(await options.bearer())) throw error;
      return run(options, query, variables);
    });
  // The time has its own query, so that a CDN can still serve the sale when the server is too busy.
  const readClock = (): Promise<void> =>
    ask(SERVER_TIME, {}).then(
      ({ serverTime }) => clock.read(serverTime),
      () => {},
    );
  return {
    variables: { saleId },
    subscription: WATCH_SALE,
    read({ saleUpdates: { serverTime, sale } }) {
      clock.read(serverTime);
      return sale;
    },
    async fetch() {
      const [{ sale }] = await Promise.all([ask(POLL_SALE, { saleId }), clock.isStale && readClock()]);
      if (!sale) throw new RequestError('There is no such sale.', 'NOT_FOUND');
      return sale;
    },
  };
}

export function ordersSource(
  saleId: string,
  runner: Runner,
): Source<{ orderUpdates: OrderDetails }, OrderDetails[]> {
  return {
    variables: { saleId },
    subscription: WATCH_ORDERS,
    read: ({ orderUpdates }) => [orderUpdates],
    fetch: async () => (await runner.run(POLL_ORDERS, { saleId })).myOrders.nodes,
    isIncremental: true,
    minPollMs: ORDERS_POLL_MS,
  };
}
