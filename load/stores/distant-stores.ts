import { fork } from 'node:child_process';
import { once } from 'node:events';
import { Redis } from 'ioredis';
import pg from 'pg';
import type { OnStop } from '../../src/infra/lifetime.js';
import type { StoreUrls } from '../../src/infra/stores.js';
import { repeat } from '../support/driver.js';
import { killOnExit } from '../support/nodes.js';
import { startPostgres } from './postgres-server.js';
import { RedisFarm } from './redis-farm.js';
import { requireStandby } from './replicated-postgres.js';

/** The relay's own work adds the rest of a millisecond. */
const DELAY_MS = 0.8;
const SAMPLES = 200;

export interface DistantStores {
  /** Each round trip takes about 1 ms. */
  distant: StoreUrls;
  /** The same stores without the delay, for setting up and checking. */
  direct: StoreUrls;
}

/** The same URLs, through a relay in a process of its own, so that a busy caller does not add to the delay. */
async function delayed(urls: string[], onStop: OnStop): Promise<string[]> {
  const hosts = urls.map((url) => new URL(url).host);
  const relay = fork(new URL('./delay-relay.js', import.meta.url), [String(DELAY_MS), ...hosts]);
  const exited = killOnExit(relay, 'SIGKILL');
  onStop(() => relay.kill('SIGKILL') && exited);
  const [ports] = (await once(relay, 'message')) as [number[]];
  return urls.map((url, index) => Object.assign(new URL(url), { port: ports[index] }).href);
}

/** Redis and Postgres 1 ms from their clients, and a synchronous standby 1 ms from Postgres. Both Postgres servers use `fsync`. */
export async function startDistantStores(onStop: OnStop): Promise<DistantStores> {
  const [postgres, redis] = [await startPostgres(onStop), await RedisFarm.start('standalone', onStop)];
  const [databaseUrl, redisUrl] = (await delayed([postgres.url, redis.url], onStop)) as [string, string];
  await postgres.startStandby(databaseUrl, onStop);
  await requireStandby(postgres.url);
  return { distant: { databaseUrl, redisUrl }, direct: { databaseUrl: postgres.url, redisUrl: redis.url } };
}

/** The median times of the simplest calls, one at a time. A commit also waits for two disks and the standby. */
export async function roundTripsMs({
  databaseUrl,
  redisUrl,
}: StoreUrls): Promise<Record<'redis' | 'postgres' | 'commit', number>> {
  const medianMs = async (call: () => Promise<unknown>): Promise<number> =>
    (await repeat((index) => index < SAMPLES, call, 1)).percentileMs(50);
  const [client, redis] = [new pg.Client(databaseUrl), new Redis(redisUrl)];
  try {
    await client.connect();
    await client.query('CREATE TABLE IF NOT EXISTS round_trips ()');
    return {
      redis: await medianMs(() => redis.ping()),
      postgres: await medianMs(() => client.query('SELECT')),
      commit: await medianMs(() => client.query('INSERT INTO round_trips DEFAULT VALUES')),
    };
  } finally {
    redis.disconnect();
    await client.end();
  }
}
