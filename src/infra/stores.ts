import type { OnStop } from './lifetime.js';
import type { Clock } from './postgres/clock.js';
import { type Db, databaseOn } from './postgres/database.js';
import { Durability } from './postgres/durability.js';
import { Pool, PoolShare } from './postgres/pool.js';
import { Primary } from './postgres/primary.js';
import { openRedis, type Redis } from './redis/redis.js';
import { RedisBreaker } from './redis/redis-breaker.js';

export const POOLS = {
  fast: { connections: 4, statementMs: 4500, byIndexOnly: true },
  slow: { connections: 3, statementMs: 60_000, byIndexOnly: false },
};
/** Each share is smaller than its pool, so that it cannot starve the pool's other user. */
const SHARES = {
  accounts: { connections: 1, waitMs: 2000 },
  backOffice: { connections: 2, waitMs: 10_000 },
  jobs: { connections: 2, waitMs: 10_000 },
};
/** `Primary` has one more, for its probe. */
export const CONNECTIONS_PER_PROCESS = POOLS.fast.connections + POOLS.slow.connections + 1;

export interface StoreUrls {
  databaseUrl: string;
  redisUrl: string;
}

export interface Stores {
  /** For batches: purchases, changes to orders and wallets, cached reads. Its statement timeout is short. */
  db: Db;
  /** For the admin's calls, which can be slow. */
  backOfficeDb: Db;
  /** For background work, and for the edits that steer a sale, which must not wait behind a slow report. */
  jobsDb: Db;
  /** For buyers' calls that are not batched, so that a flood of them starves nothing else. */
  accountDb: Db;
  redis: Redis;
  /** A second connection, for pub/sub alone. */
  redisListener: Redis;
  /** For the calls to Redis that a request waits for. */
  redisBreaker: RedisBreaker;
  clock: Clock;
  primary: Primary;
  durability: Durability;
  /** Random, and never shown in full. */
  deploymentId: string;
}

/** Connects to Redis and to a migrated database. `onStop` receives the function that closes each connection. */
export async function openStores(urls: StoreUrls, onStop: OnStop): Promise<Stores> {
  const primary = new Primary(urls.databaseUrl);
  onStop(() => primary.stop());
  await primary.start();
  const watched = { isDown: () => primary.isUnreachable, sockets: primary.poolSockets };
  const fast = new Pool(urls.databaseUrl, { ...POOLS.fast, ...watched });
  const slow = new Pool(urls.databaseUrl, { ...POOLS.slow, ...watched });
  onStop(() => Promise.all([fast.end(), slow.end()]));
  const db = databaseOn(fast);
  const accountDb = databaseOn(new PoolShare(fast, SHARES.accounts));
  const backOfficeDb = databaseOn(new PoolShare(slow, SHARES.backOffice));
  const jobsDb = databaseOn(new PoolShare(slow, SHARES.jobs));

  const deployment = await jobsDb.deployment.findFirstOrThrow();
  const keyPrefix = `flashgate:${deployment.id.slice(0, 8)}:`;
  const [redis, redisListener] = await Promise.all([
    openRedis(urls.redisUrl, keyPrefix, onStop),
    openRedis(urls.redisUrl, keyPrefix, onStop),
  ]);

  return {
    db,
    backOfficeDb,
    jobsDb,
    accountDb,
    redis,
    redisListener,
    redisBreaker: new RedisBreaker(redis),
    clock: primary.clock,
    primary,
    durability: new Durability(db, primary),
    deploymentId: deployment.id,
  };
}
