import { Batcher } from '../platform/batcher.js';
import { pingRedis } from '../platform/redis.js';
import type { Stores } from '../platform/stores.js';
import { JSON_TYPE, type Route, sendPrivate } from './http-io.js';

const succeeds = (call: Promise<unknown>): Promise<boolean> =>
  call.then(
    () => true,
    () => false,
  );

export function healthRoutes({ db, redis }: Stores, isListening: () => boolean): Record<string, Route> {
  // Batched, so that however many ask, one probe is in flight.
  const probes = new Batcher<null, { postgres: boolean; redis: boolean }>({
    maxBatch: 10_000,
    maxQueue: 10_000,
    async run(askers) {
      const [postgres, redisIsUp] = await Promise.all([succeeds(db.$queryRaw`SELECT 1`), pingRedis(redis)]);
      return askers.map(() => ({ postgres, redis: redisIsUp }));
    },
  });
  return {
    '/healthz': async (_request, response) => sendPrivate(response, 200, JSON_TYPE, '{"alive":true}'),
    '/readyz': async (_request, response) => {
      const reachable = await probes.add(null);
      sendPrivate(
        response,
        reachable.postgres && reachable.redis && isListening() ? 200 : 503,
        JSON_TYPE,
        JSON.stringify(reachable),
      );
    },
  };
}
