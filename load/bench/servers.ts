import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Redis } from 'ioredis';
import type { OnStop } from '../../src/infra/lifetime.js';
import type { DistantStores } from '../stores/distant-stores.js';
import type { Node, Secrets } from '../support/nodes.js';
import { SERVE, startServerProcess, throwawayDatabase, WITH_PROBE } from '../support/nodes.js';
import type { Stage } from '../support/scenario.js';

export interface BenchServer {
  title: string;
  /** A file in load/bench/peers. Without one, it is `flashgate serve`. */
  peer?: string;
  nodes?: number;
  /** Its buyers get only the token on their socket. They ask for the challenge and purchase over HTTP. */
  buysOverHttp?: boolean;
  env?: NodeJS.ProcessEnv;
}

export const SERVERS = {
  flashgate: { title: 'Flashgate' },
  eight: { title: 'Flashgate, 8 nodes', nodes: 8 },
  baseline: { title: 'Baseline', buysOverHttp: true },
  mercurius: { title: 'Mercurius', peer: 'mercurius' },
  guarded: { title: 'Mercurius, guarded', peer: 'mercurius', env: { PEER_GUARDS_STOCK: 'yes' } },
  apollo: { title: 'Apollo', peer: 'apollo', buysOverHttp: true },
  bare: { title: 'Bare node:http', peer: 'bare' },
} satisfies Record<string, BenchServer>;
export type ServerName = keyof typeof SERVERS;

/** What all servers share. */
export interface Platform {
  stores: DistantStores;
  secrets: Secrets;
  /** The Node.js program. */
  node: string;
  /** A built checkout of another version of Flashgate. */
  baseline?: string;
}

/** Flashgate tunes V8 for itself, so the peers get the same. */
const SAME_TUNING = ['--import', new URL('./peers/tuning.js', import.meta.url).href];

function commandOf(name: ServerName, { baseline = '' }: Platform): string[] {
  const { peer }: BenchServer = SERVERS[name];
  if (peer) return [...SAME_TUNING, fileURLToPath(new URL(`./peers/${peer}.js`, import.meta.url))];
  return name === 'baseline' ? [join(baseline, 'dist/src/cli/main.js'), 'serve'] : SERVE;
}

/** New processes, on a new database and an empty Redis. The stage's own URLs reach the stores without the delay. */
export async function startBenchServer(name: ServerName, platform: Platform, onStop: OnStop): Promise<Stage> {
  const { stores, secrets } = platform;
  const { nodes: count = 1, env: own }: BenchServer = SERVERS[name];
  const redis = new Redis(stores.direct.redisUrl);
  await redis.flushall().finally(() => redis.disconnect());
  const databaseUrl = await throwawayDatabase(stores.direct.databaseUrl, onStop);
  const env = {
    ...secrets,
    ...own,
    DATABASE_URL: new URL(new URL(databaseUrl).pathname, stores.distant.databaseUrl).href,
    REDIS_URL: stores.distant.redisUrl,
    FLASHGATE_TRUSTED_PROXIES: '127.0.0.1',
    NODE_ENV: 'production',
  };
  const startOne = async (): Promise<Node> => {
    // Flashgate logs each payment and debit. That stays on, and the log is discarded.
    const node = await startServerProcess(
      [...WITH_PROBE, ...commandOf(name, platform)],
      env,
      'ignore',
      platform.node,
    );
    onStop(() => node.kill('SIGKILL'));
    return node;
  };
  const nodes = await Promise.all(Array.from({ length: count }, startOne));
  const urls = nodes.map(({ url }) => url);
  return {
    urls,
    nodes,
    env: { ...secrets, DATABASE_URL: databaseUrl, REDIS_URL: stores.direct.redisUrl },
    onStop,
    admin: { url: urls[0] as string, bearer: () => secrets.FLASHGATE_ADMIN_TOKEN },
  };
}
