import { fileURLToPath } from 'node:url';
import type { OnStop } from '../../src/infra/lifetime.js';
import type { StoreUrls } from '../../src/infra/stores.js';
import type { Secrets } from '../support/nodes.js';
import { SERVE, startServerProcess, throwawayDatabase, WITH_PROBE } from '../support/nodes.js';
import type { Stage } from '../support/scenario.js';

export interface BenchServer {
  title: string;
  /** A file in load/bench/peers. Without one, it is `flashgate serve`. */
  peer?: string;
  env?: NodeJS.ProcessEnv;
}

export const SERVERS = {
  // Each buyer comes from an address of their own, as through a proxy. Loopback alone would skip the limit by address.
  flashgate: { title: 'Flashgate', env: { FLASHGATE_TRUSTED_PROXIES: '127.0.0.1' } },
  mercurius: { title: 'Mercurius, JIT', peer: 'mercurius' },
  guarded: { title: 'Mercurius, stock UPDATE', peer: 'mercurius', env: { PEER_GUARDS_STOCK: 'yes' } },
  apollo: { title: 'Apollo, graphql-ws', peer: 'apollo' },
  bare: { title: 'Bare node:http, ws', peer: 'bare' },
} satisfies Record<string, BenchServer>;
export type ServerName = keyof typeof SERVERS;

/** Flashgate tunes V8 for itself, so the peers get the same. */
const SAME_TUNING = ['--import', new URL('./peers/tuning.js', import.meta.url).href];

/** One server process, on a database of its own. */
export async function startBenchServer(
  { peer, env: own }: BenchServer,
  stores: StoreUrls,
  secrets: Secrets,
  onStop: OnStop,
): Promise<Stage> {
  const env = {
    ...secrets,
    DATABASE_URL: await throwawayDatabase(stores.databaseUrl, onStop),
    REDIS_URL: stores.redisUrl,
  };
  const command = peer
    ? [...SAME_TUNING, fileURLToPath(new URL(`./peers/${peer}.js`, import.meta.url))]
    : SERVE;
  // Flashgate logs each of the admin's debits. That stays on, and the log is discarded.
  const node = await startServerProcess(
    [...WITH_PROBE, ...command],
    { ...env, ...own, NODE_ENV: 'production' },
    'ignore',
  );
  onStop(() => node.kill('SIGKILL'));
  return {
    urls: [node.url],
    nodes: [node],
    env,
    onStop,
    admin: { url: node.url, bearer: () => secrets.FLASHGATE_ADMIN_TOKEN },
  };
}
