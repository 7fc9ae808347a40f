import { Clock } from './clock.js';
import { connectDatabase, type Db } from './database.js';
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
}

/** Connects to a database that is migrated. Each step that will need undoing is handed to `onStop`. */
export async function openStores(urls: StoreUrls, onStop: OnStop): Promise<Stores> {
  const db = connectDatabase(urls.databaseUrl, { connections: 10, statementMs: 4500, byIndexOnly: true });
  const backOfficeDb = connectDatabase(urls.databaseUrl, {
    connections: 6,
    statementMs: 60_000,
    byIndexOnly: false,
  });
  const accountDb = connectDatabase(urls.databaseUrl, {
    connections: 4,
    statementMs: 4500,
    byIndexOnly: true,
  });
  onStop(() => Promise.all([db, backOfficeDb, accountDb].map((client) => client.$disconnect())));

  const deployment = await backOfficeDb.deployment.findFirstOrThrow();
  const keyPrefix = `flashgate:${deployment.id.slice(0, 8)}:`;
  const redis = await connectRedis(urls.redisUrl, keyPrefix);
  onStop(() => redis.disconnect());
  const redisListener = await connectRedis(urls.redisUrl, keyPrefix);
  onStop(() => redisListener.disconnect());

  const clock = await Clock.start(db);
  onStop(() => clock.stop());
  return { db, backOfficeDb, accountDb, redis, redisListener, clock };
}
