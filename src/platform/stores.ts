import { Clock } from './clock.js';
import { connectDatabase, type Db } from './database.js';
import type { OnStop } from './lifetime.js';
import { migrate } from './migrate.js';
import { connectRedis, type Redis } from './redis.js';

export interface StoreUrls {
  databaseUrl: string;
  redisUrl: string;
}

export interface Stores {
  /** For what buyers wait on. Its statements are short, so a stuck one is given up early. */
  db: Db;
  /** For the admin and background work, which thereby never take a connection from a purchase. */
  backOfficeDb: Db;
  redis: Redis;
  /** A second connection, for pub/sub alone. */
  redisListener: Redis;
  clock: Clock;
}

/** Migrates and connects. Each step that will need undoing is handed to `onStop`. */
export async function openStores(urls: StoreUrls, onStop: OnStop): Promise<Stores> {
  await migrate(urls.databaseUrl);
  const db = connectDatabase(urls.databaseUrl, { connections: 10, statementMs: 4500, byIndexOnly: true });
  const backOfficeDb = connectDatabase(urls.databaseUrl, {
    connections: 6,
    statementMs: 60_000,
    byIndexOnly: false,
  });
  onStop(() => Promise.all([db.$disconnect(), backOfficeDb.$disconnect()]));

  const deployment = await backOfficeDb.deployment.findFirstOrThrow();
  const keyPrefix = `flashgate:${deployment.id.slice(0, 8)}:`;
  const redis = await connectRedis(urls.redisUrl, keyPrefix);
  onStop(() => redis.disconnect());
  const redisListener = await connectRedis(urls.redisUrl, keyPrefix);
  onStop(() => redisListener.disconnect());

  const clock = await Clock.start(db);
  onStop(() => clock.stop());
  return { db, backOfficeDb, redis, redisListener, clock };
}
