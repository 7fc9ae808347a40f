import type { OnStop } from './lifetime.js';
import type { Clock } from './postgres/clock.js';
import { connectDatabase, type Db, type PoolLimits } from './postgres/database.js';
import { Durability } from './postgres/durability.js';
import { Primary } from './postgres/primary.js';
import { openRedis, type Redis } from './redis/redis.js';
import { RedisBreaker } from './redis/redis-breaker.js';

const POOLS = { probe: 1, batches: 10, backOffice: 6, accounts: 4 };
export const CONNECTIONS_PER_PROCESS = Object.values(POOLS).reduce((sum, size) => sum + size);

export interface StoreUrls {
  databaseUrl: string;
  redisUrl: string;
}

export interface Stores {
  /** For batches: purchases, changes to orders and wallets, cached reads. Its statement timeout is short. */
  db: Db;
  /** For the admin's own reads and edits, the relay and webhooks. */
  backOfficeDb: Db;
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
  const connect = (limits: PoolLimits): Db => {
    const client = connectDatabase(urls.databaseUrl, {
      ...limits,
      isDown: () => primary.isUnreachable,
      sockets: primary.poolSockets,
    });
    onStop(() => client.$disconnect());
    return client;
  };
  const db = connect({ connections: POOLS.batches, statementMs: 4500, byIndexOnly: true });
  const backOfficeDb = connect({ connections: POOLS.backOffice, statementMs: 60_000, byIndexOnly: false });
  const accountDb = connect({ connections: POOLS.accounts, statementMs: 4500, byIndexOnly: true });

  const deployment = await backOfficeDb.deployment.findFirstOrThrow();
  const keyPrefix = `flashgate:${deployment.id.slice(0, 8)}:`;
  const [redis, redisListener] = await Promise.all([
    openRedis(urls.redisUrl, keyPrefix, onStop),
    openRedis(urls.redisUrl, keyPrefix, onStop),
  ]);

  return {
    db,
    backOfficeDb,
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
