import { Clock } from './clock.js';
import { connectDatabase, type Db, type PoolLimits } from './database.js';
import type { OnStop } from './lifetime.js';
import { connectRedis, type Redis } from './redis.js';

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
  const clock = await Clock.start(connect({ connections: 1, statementMs: 500, byIndexOnly: false }));
  onStop(() => clock.stop());
  const isDown = (): boolean => clock.hasLostPostgres;
  const db = connect({ connections: 10, statementMs: 4500, byIndexOnly: true, isDown });
  const backOfficeDb = connect({ connections: 6, statementMs: 60_000, byIndexOnly: false, isDown });
  const accountDb = connect({ connections: 4, statementMs: 4500, byIndexOnly: true, isDown });

  const deployment = await backOfficeDb.deployment.findFirstOrThrow();
  const keyPrefix = `flashgate:${deployment.id.slice(0, 8)}:`;
  const redis = await connectRedis(urls.redisUrl, keyPrefix);
  onStop(() => redis.disconnect());
  const redisListener = await connectRedis(urls.redisUrl, keyPrefix);
  onStop(() => redisListener.disconnect());

  return { db, backOfficeDb, accountDb, redis, redisListener, clock, deploymentId: deployment.id };
}
