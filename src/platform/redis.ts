import { readFileSync } from 'node:fs';
import { Redis } from 'ioredis';
import { SetupError, Unavailable } from './errors.js';
import { warnSparingly } from './log.js';
import { packageFile } from './package-files.js';

export type { Redis };

/** Generous, because it also runs while this process's own event loop is busy. */
const COMMAND_TIMEOUT_MS = 2000;

export async function connectRedis(url: string, keyPrefix: string): Promise<Redis> {
  const redis = new Redis(url, {
    keyPrefix,
    lazyConnect: true,
    // A request is refused at once while Redis is away; it does not wait for its return.
    enableOfflineQueue: false,
    maxRetriesPerRequest: 1,
    commandTimeout: COMMAND_TIMEOUT_MS,
    socketTimeout: 2 * COMMAND_TIMEOUT_MS,
    connectTimeout: COMMAND_TIMEOUT_MS,
    retryStrategy: (attempt) => Math.min(attempt * 50, 500),
  });
  let firstError: NodeJS.ErrnoException | undefined;
  redis.on('error', (error) => (firstError ??= error));
  await redis.connect().catch((error: Error) => {
    redis.disconnect();
    throw new SetupError(
      `Cannot connect to Redis (REDIS_URL): ${firstError?.message || firstError?.code || error}`,
    );
  });
  // The error of a failed sign-in carries the command, and with it the password.
  return redis.on('error', (error) => warnSparingly('The Redis connection broke', error.message));
}

export type Script<Reply> = (keys: string[], args: (string | number)[]) => Promise<Reply>;

/**
 * Loads `lua/<name>.lua`. ioredis sends a command again after a reconnect, and one that timed out
 * may still run, so every script must be safe to run twice.
 */
export function defineScript<Reply>(redis: Redis, name: string): Script<Reply> {
  redis.defineCommand(name, { lua: readFileSync(packageFile(`lua/${name}.lua`), 'utf8') });
  const command = (Reflect.get(redis, name) as (...args: unknown[]) => Promise<Reply>).bind(redis);
  return (keys, args) =>
    command(keys.length, keys, args).catch((error: Error) => {
      throw new Unavailable(`Redis did not run ${name}: ${error.message}`);
    });
}
