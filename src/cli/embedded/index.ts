import type { StoreConfig } from '../../infra/config.js';
import type { OnStop } from '../../infra/lifetime.js';
import type { StoreUrls } from '../../infra/stores.js';
import { postgres } from './postgres.js';
import { redis } from './redis.js';
import { type ServerKind, startServer } from './server-process.js';

/** The configured stores, with a server started in `folder` for each one that is not configured. */
export async function provideStores(config: StoreConfig, folder: string, onStop: OnStop): Promise<StoreUrls> {
  const embed = async (kind: ServerKind): Promise<string> => {
    const server = await startServer(kind, folder);
    onStop(server.stop);
    return server.url;
  };
  return {
    databaseUrl: config.DATABASE_URL ?? (await embed(postgres)),
    redisUrl: config.REDIS_URL ?? (await embed(redis)),
  };
}
