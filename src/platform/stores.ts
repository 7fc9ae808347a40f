import { Clock } from './clock.js';
import { connectDatabase, type Db, type PoolLimits } from './database.js';
import type { OnStop } from './lifetime.js';
import { connectRedis, type Redis } from './redis.js';

const POOLS = { clock: 1, batches: 10, backOffice: 6, accounts: 4 };
export const CONNECTIONS_PER_PROCESS = Object.values(POOLS).reduce((sum, size) => sum + size);

export interface StoreUrls {
  databaseUrl: string;
  redisUrl: string;
}

export interface Stores {
  /** For batches: purchases, changes to orders and wallets, cached reads. Its statements are short, so a stuck one is given up early. */
  db: Db;
  /** For the admin's own reads and edits, the relay and webhooks. */
  backOfficeDb: Db;
  /** For buyers' calls that are not batched, so that a flood of them starves nothing else. */
  accountDb: Db;
  redis: Redis;
  /** A second connection, for pub/sub alone. */
  redisListener: Redis;
  clock: Clock;
  /** Random, and never shown in full. */
  deploymentId: string;
}

/** Connects to a database that is migrated. Each step that will need undoing is handed to `onStop`. */
export async function openStores(urls: StoreUrls, onStop: OnStop): Promise<Stores> {
  const connect = (limits: PoolLimits): Db => {
    const client = connectDatabase(urls.databaseUrl, limits);
    onStop(() => client.$disconnect());
    return client;
  };
  // The clock has a connection to itself, so its failures mean that Postgres is gone and not that a pool is busy.
  const clock = await Clock.start(
    connect({ connections: POOLS.clock, statementMs: 500, byIndexOnly: false }),
  );
  onStop(() => clock.stop());
  const isDown = (): boolean => clock.hasLostPostgres;
  const db = connect({ connections: POOLS.batches, statementMs: 4500, byIndexOnly: true, isDown });
  const backOfficeDb = connect({
    connections: POOLS.backOffice,
    statementMs: 60_000,
    byIndexOnly: false,
    isDown,
  });
  const accountDb = connect({ connections: POOLS.accounts, statementMs: 4500, byIndexOnly: true, isDown });

  const deployment = await backOfficeDb.deployment.findFirstOrThrow();
  const keyPrefix = `flashgate:${deployment.id.slice(0, 8)}:`;
  const redis = await connectRedis(urls.redisUrl, keyPrefix);
  onStop(() => redis.disconnect());
  const redisListener = await connectRedis(urls.redisUrl, keyPrefix);
  onStop(() => redisListener.disconnect());

  return { db, backOfficeDb, accountDb, redis, redisListener, clock, deploymentId: deployment.id };
}
