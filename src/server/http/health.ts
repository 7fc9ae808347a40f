import type { Stores } from '../../infra/stores.js';
import { JSON_TYPE, type Route, sendPrivate } from './http-io.js';

/** A node is ready while Postgres can commit. It sells without Redis, so that is only reported. */
export function healthRoutes(
  { durability, redis, redisBreaker }: Stores,
  isListening: () => boolean,
): Record<string, Route> {
  return {
    '/healthz': async (_request, response) => sendPrivate(response, 200, JSON_TYPE, '{"alive":true}'),
    '/readyz': async (_request, response) => {
      const stores = {
        postgres: durability.canCommit,
        redis: redis.status === 'ready' && !redisBreaker.isOpen,
      };
      sendPrivate(response, stores.postgres && isListening() ? 200 : 503, JSON_TYPE, JSON.stringify(stores));
    },
  };
}
