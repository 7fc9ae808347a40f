import { Option } from 'commander';
import type { Tally } from '../../src/cli/rehearsal/tally.js';
import { exitWith, runBounded, wholeNumber } from '../../src/cli/run.js';
import { type ApiOptions, request } from '../../src/client/api.js';
import type { OnStop } from '../../src/infra/lifetime.js';
import type { Secrets } from './nodes.js';
import { type Node, newSecrets, startNode, throwawayDatabase, throwawayStores } from './nodes.js';

export interface Stage {
  urls: string[];
  nodes: Node[];
  admin: ApiOptions;
  env: Secrets & Record<'DATABASE_URL' | 'REDIS_URL', string>;
  onStop: OnStop;
}

export interface Setting {
  timeout: number;
  /** Nodes, each on a port of its own. */
  servers?: number;
  /** Worker processes in each node. */
  workers?: number;
  nodeArgs?: string[];
  variables?: NodeJS.ProcessEnv;
}

export const timeoutOption = (seconds: number): Option =>
  new Option('--timeout <seconds>', 'gives up after this long')
    .argParser(wholeNumber(1, 3600))
    .default(seconds);
export const serversOption = (): Option =>
  new Option('--servers <n>', 'server processes').argParser(wholeNumber(1, 8)).default(1);

export const missedOf = (targets: [isMet: boolean, problem: string][]): string[] =>
  targets.flatMap(([isMet, problem]) => (isMet ? [] : problem));

export async function setStage(
  { servers = 1, workers = 1, nodeArgs, variables }: Setting,
  onStop: OnStop,
): Promise<Stage> {
  const stores = await throwawayStores(onStop);
  const env = {
    DATABASE_URL: await throwawayDatabase(stores.databaseUrl, onStop),
    REDIS_URL: stores.redisUrl,
    ...newSecrets(),
  };
  const nodes: Node[] = [];
  while (nodes.length < servers) {
    const node = await startNode(
      {
        ...env,
        FLASHGATE_WORKERS: String(workers),
        FLASHGATE_WEBHOOK_ALLOWED_NETWORKS: '127.0.0.1/32',
        FLASHGATE_LOG_LEVEL: 'warn',
        ...variables,
      },
      nodeArgs,
    );
    onStop(() => node.kill('SIGTERM'));
    nodes.push(node);
  }
  const urls = nodes.map(({ url }) => url);
  return {
    urls,
    nodes,
    env,
    onStop,
    admin: { url: urls[0] as string, bearer: () => env.FLASHGATE_ADMIN_TOKEN },
  };
}

export const auditOf = async ({ admin }: Stage): Promise<string[]> =>
  (await request<{ audit: { problems: string[] } }>(admin, '{ audit { problems } }')).audit.problems;

/** Runs a scenario on servers of its own, and then the audit. */
export const runScenario = (
  setting: Setting,
  scenario: (stage: Stage) => Promise<string[]>,
): Promise<never> =>
  runChecked(setting.timeout, async (onStop) => {
    const stage = await setStage(setting, onStop);
    return [...(await scenario(stage)), ...(await auditOf(stage))];
  });

/** Runs for at most `timeout` seconds, and cleans up. Exits with 1 if `work` names a problem. */
export async function runChecked(
  timeout: number,
  work: (onStop: OnStop) => Promise<string[]>,
): Promise<never> {
  const { problems } = await runBounded(timeout, async (onStop) => ({ problems: await work(onStop) })).catch(
    exitWith,
  );
  console.log(
    problems.length
      ? `FAILED\n${problems.join('\n')}`
      : 'Postgres agrees with every reply, and the audit is clean.',
  );
  process.exit(problems.length ? 1 : 0);
}

export async function withProgress<Result>(describe: () => string, work: Promise<Result>): Promise<Result> {
  const show = (): void => console.log(`  ${describe()}`);
  const timer = setInterval(show, 1000);
  return work.finally(() => {
    clearInterval(timer);
    show();
  });
}

export function printTallies(tallies: Record<string, Tally>): void {
  const row = (name: string, cells: unknown[]): string =>
    name.padEnd(22) + cells.map((cell) => String(cell).padStart(9)).join('');
  console.log(`\n${row('', ['count', 'per s', 'p50 ms', 'p90 ms', 'p99 ms', 'max ms'])}`);
  for (const [name, tally] of Object.entries(tallies)) {
    const latencies = [50, 90, 99, 100].map((percent) =>
      tally.count ? tally.percentileMs(percent).toFixed(1) : '-',
    );
    console.log(row(name, [tally.count, tally.perSecond.toFixed(0), ...latencies]));
  }
  console.log();
}
