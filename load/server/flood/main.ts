import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { Option, program } from 'commander';
import { setGlobalDispatcher } from 'undici';
import { countsText } from '../../../src/cli/rehearsal/crowd.js';
import { wholeNumber } from '../../../src/cli/run.js';
import { compareOrders } from '../../support/compare-orders.js';
import { agentFrom, type Nginx, startNginx } from '../../support/nginx.js';
import { missedOf, runScenario, type Stage, timeoutOption } from '../../support/scenario.js';
import type { FloodOrder } from './flooder.js';
import { FLOODS } from './floods.js';
import { Shop } from './shop.js';

const TARGET = 0.95;
/** The shop's backend and all the buyers' public reads come from here, as if from one office. */
const OFFICE = '127.0.0.2';

const options = program
  .name('npm run load:flood --')
  .description(
    'Floods two nodes through nginx with each costly request in turn, while ordinary buyers order and pay.',
  )
  .addOption(
    new Option('--floods <names...>', 'which to run')
      .choices(Object.keys(FLOODS))
      .default(Object.keys(FLOODS), 'all'),
  )
  .option('--sources <n>', 'addresses and accounts that flood (default: 1, and then 50)', wholeNumber(1, 200))
  .option('--seconds <n>', 'for how long buyers arrive under each flood', wholeNumber(1, 30), 8)
  .option('--buyers <n>', 'how many arrive each second', wholeNumber(1, 200), 10)
  .addOption(timeoutOption(1500))
  .parse()
  .opts<{ floods: string[]; sources?: number; seconds: number; buyers: number; timeout: number }>();

const printRow = (name: string, cells: unknown[], rest: string): void =>
  console.log(`${name.padEnd(20)}${cells.map((cell) => String(cell).padStart(8)).join('')}  ${rest}`);

/** Resolves to what ends the flood and says how its attempts ended. */
async function startFlood(workerData: FloodOrder): Promise<() => Promise<string>> {
  const worker = new Worker(new URL('./flooder.js', import.meta.url), { workerData });
  await once(worker, 'message');
  return async () => {
    worker.postMessage('report');
    const [outcomes] = await once(worker, 'message');
    await worker.terminate();
    return countsText(outcomes);
  };
}

async function runRound(shop: Shop, nginx: Nginx, name: string, sources: number): Promise<string[]> {
  const identities = await shop.newAccounts(sources);
  if (FLOODS[name]?.needsHistory) await Promise.all(identities.map((account) => shop.giveHistory(account)));
  const buyers = await shop.newAccounts(options.buyers * options.seconds);
  await Promise.all(buyers.map((buyer) => shop.credit(buyer)));

  const endFlood =
    sources > 0 ? await startFlood({ name, nginx, targets: shop.targets, identities }) : undefined;
  const { orders, payments, failures } = await shop.serve(buyers, options.seconds);
  const latencies = [50, 95].map((percent) => Math.round(orders.percentileMs(percent)));
  printRow(name, [sources, buyers.length, orders.count, payments, ...latencies], (await endFlood?.()) ?? '');
  for (const failure of failures) console.log(`  ${failure}`);
  return missedOf([
    [orders.count >= TARGET * buyers.length, `${name} from ${sources}: too few buyers got an order.`],
    [
      payments >= TARGET * orders.count,
      `${name} from ${sources}: too few payments succeeded at the first try.`,
    ],
  ]);
}

async function runFloods(stage: Stage): Promise<string[]> {
  const nginx = await startNginx(stage.urls, stage.onStop);
  setGlobalDispatcher(agentFrom(nginx, OFFICE));
  const shop = await Shop.open(stage, nginx);
  printRow('Flood', ['sources', 'buyers', 'orders', 'paid', 'p50 ms', 'p95 ms'], 'The flood got');
  const problems = await runRound(shop, nginx, 'none', 0);
  for (const name of options.floods)
    for (const sources of options.sources ? [options.sources] : [1, 50])
      problems.push(...(await runRound(shop, nginx, name, sources)));
  return [...problems, ...(await compareOrders(stage.env.DATABASE_URL, shop.targets.saleId, shop.orderIds))];
}

await runScenario({ timeout: options.timeout, servers: 2 }, runFloods);
