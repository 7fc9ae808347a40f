import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect as connectTls } from 'node:tls';
import { Cluster, type RedisOptions, Redis as Server } from 'ioredis';
import { SetupError, Unavailable } from '../errors.js';
import type { OnStop } from '../lifetime.js';
import { packageFile } from '../package-files.js';
import { warnSparingly } from '../telemetry/log.js';
import { parseRedisUrl, type RedisTarget } from './redis-url.js';

export type Redis = Server | Cluster;

/** Long, because the timer also runs while this process's own event loop is busy. */
const COMMAND_TIMEOUT_MS = 2000;
const START_TIMEOUT_MS = 5000;

/** The error messages that mean Redis is down, loading or unreachable, and so is likely to come back. */
const TEMPORARY_FAILURE =
  /ECONN|ETIMEDOUT|EPIPE|UNREACH|ENOTFOUND|EAI_AGAIN|LOADING|CLUSTERDOWN|No answer|timed? ?out|is closed|socket disconnected|unreachable/i;

const retryStrategy = (attempt: number): number => Math.min(attempt * 50, 500);

function clientFor(target: RedisTarget, keyPrefix: string): Redis {
  const { mode, hosts, usesTls, username, password, path, sentinelPassword } = target;
  // Servers that share an IP address choose their certificate by this name (SNI).
  const servername = mode === 'standalone' && !isIP(hosts[0]?.host ?? '') ? hosts[0]?.host : undefined;
  const tls = usesTls ? { servername } : undefined;
  const connection: RedisOptions = {
    username,
    password,
    tls,
    maxRetriesPerRequest: 1,
    commandTimeout: COMMAND_TIMEOUT_MS,
    socketTimeout: 2 * COMMAND_TIMEOUT_MS,
    connectTimeout: COMMAND_TIMEOUT_MS,
  };
  // While Redis is unavailable, calls fail at once and are not queued.
  const client = { keyPrefix, lazyConnect: true, enableOfflineQueue: false };
  if (mode === 'cluster') {
    return new Cluster(hosts, {
      ...client,
      redisOptions: connection,
      clusterRetryStrategy: retryStrategy,
      // Certificates name hosts, so they must not be turned into addresses.
      dnsLookup: (host, found) => found(null, host),
      maxRedirections: 4,
      slotsRefreshInterval: 1000,
    });
  }
  const sentinel: RedisOptions = {
    sentinels: hosts,
    name: path,
    sentinelPassword,
    sentinelTLS: tls,
    enableTLSForSentinelMode: usesTls,
    sentinelRetryStrategy: retryStrategy,
    sentinelCommandTimeout: COMMAND_TIMEOUT_MS,
    failoverDetector: true,
  };
  return new Server({
    ...client,
    ...connection,
    ...(mode === 'sentinel' ? sentinel : { ...hosts[0], db: Number(path) }),
    retryStrategy,
    // The primary has become a replica.
    reconnectOnError: ({ message }) => message.includes('READONLY'),
  });
}

/** A sentinel, or one node of a cluster, would take the connection and then refuse the work. */
async function requireStandalone(redis: Redis, database: number): Promise<void> {
  const mode = /_mode:(sentinel|cluster)/.exec(await redis.info('server'))?.[1];
  if (mode)
    throw new SetupError(`That server runs in ${mode} mode, so the URL must start with redis+${mode}://`);
  // ioredis carries on in database 0 if this failed as it connected.
  if (database) await redis.select(database);
}

/** Resolves to the error if the first connection fails. The client then keeps trying. */
async function connect(redis: Redis, target: RedisTarget): Promise<Error | undefined> {
  let firstError: Error | undefined;
  const recordError = (error: Error & { lastNodeError?: Error }): unknown =>
    (firstError ??= error.lastNodeError ?? error);
  (redis as Server).on('error', recordError).on('node error', recordError);
  try {
    // ioredis retries sentinels without end, so start-up needs its own timeout.
    const timeout = sleep(START_TIMEOUT_MS, undefined, { ref: false }).then(() =>
      Promise.reject(new Error('No answer.')),
    );
    await Promise.race([redis.connect(), timeout]);
    if (target.mode === 'standalone') await requireStandalone(redis, Number(target.path));
  } catch (error) {
    if (error instanceof SetupError) return error;
    return (await tlsFailureOf(target)) ?? firstError ?? (error as Error);
  }
}

/** For Sentinel and Cluster, ioredis reports a certificate that it does not trust only as a closed connection. */
async function tlsFailureOf({ mode, usesTls, hosts }: RedisTarget): Promise<Error | undefined> {
  if (!usesTls || mode === 'standalone') return undefined;
  const socket = connectTls({ ...hosts[0] });
  const signal = AbortSignal.timeout(COMMAND_TIMEOUT_MS);
  const error = await once(socket, 'secureConnect', { signal }).then(
    () => undefined,
    (cause: Error) => cause,
  );
  socket.destroy();
  return socket.authorizationError ? error : undefined;
}

const describe = ({ message, code }: NodeJS.ErrnoException): string =>
  `Cannot connect to Redis (REDIS_URL): ${(message || code)?.replace(/.*Last error: /, '')}`;

/** Fails unless Redis answers now. `url` has passed the configuration's check. */
export async function connectRedis(url: string, keyPrefix: string): Promise<Redis> {
  const target = parseRedisUrl(url) as RedisTarget;
  const redis = clientFor(target, keyPrefix);
  const failure = await connect(redis, target);
  if (!failure) return redis;
  redis.disconnect();
  throw new SetupError(describe(failure));
}

/** For a node, which can sell without Redis. Fails only if Redis answers and the settings are wrong. */
export async function openRedis(url: string, keyPrefix: string, onStop: OnStop): Promise<Redis> {
  const target = parseRedisUrl(url) as RedisTarget;
  const redis = clientFor(target, keyPrefix);
  onStop(() => redis.disconnect());
  const failure = await connect(redis, target);
  if (failure && !TEMPORARY_FAILURE.test(describe(failure))) throw new SetupError(describe(failure));
  if (failure) warnSparingly('Starting without Redis', describe(failure));
  // Only the message is logged, because the error of a failed AUTH contains the password.
  return redis.on('error', (error) => warnSparingly('The Redis connection broke', error.message));
}

/** The servers that hold keys. */
export const primariesOf = (redis: Redis): Server[] =>
  redis instanceof Cluster ? redis.nodes('master') : [redis];

/** `match` and the keys include the prefix. */
export async function* scanKeys(redis: Redis, match: string): AsyncGenerator<string[]> {
  for (const primary of primariesOf(redis)) yield* primary.scanStream({ match, count: 1000 });
}

/** A purchase makes up to three calls in a row, each after the batch before it, and has 4 s in all. */
const SLOW_MS = 400;
/** If it was this process that stalled, the reply is already waiting, and is read in this time. */
const READ_MS = 100;

/** Fails if Redis is slow to reply. The command may still run. */
export function unlessSlow<Result>(reply: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const fail = (): void => reject(new Error(`No reply in ${SLOW_MS + READ_MS} ms.`));
    let timer = setTimeout(() => (timer = setTimeout(fail, READ_MS)), SLOW_MS);
    reply.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** A write, since a Redis that is full or a cluster that lacks a slot still answers PING. */
export const pingRedis = (redis: Redis, hashTag = 'rate'): Promise<boolean> =>
  unlessSlow(redis.set(`{${hashTag}}:ping`, 1, 'PX', 1)).then(
    () => true,
    () => false,
  );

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
