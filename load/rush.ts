import { randomBytes } from 'node:crypto';
import { program } from 'commander';
import { exitWith, wholeNumber } from '../src/cli/run.js';
import { request } from '../src/client/api.js';
import { Crowd, countsText } from '../src/crowd/crowd.js';
import { createSampleSale, sampleWish } from '../src/crowd/sample-sale.js';
import type { Tally } from '../src/crowd/tally.js';
import { SetupError } from '../src/platform/errors.js';
import { type OnStop, startInSteps } from '../src/platform/lifetime.js';
import { checkSale } from './check-sale.js';
import { startNode, throwawayDatabase, throwawayStores } from './nodes.js';

const HOUR_MS = 3_600_000;

const options = program
  .name('npm run load --')
  .description('Drives a crowd through a whole sale (socket, token, quiz, purchase) on servers of its own.')
  .option('--buyers <n>', 'each holds a socket, so mind `ulimit -n`', wholeNumber(1, 50_000), 5000)
  .option('--units <n>', 'stock, over all sizes', wholeNumber(1, 1_000_000), 1000)
  .option('--sizes <n>', 'items in the sale', wholeNumber(1, 100), 1)
  .option('--servers <n>', 'server processes', wholeNumber(1, 8), 1)
  .option('--connections <n>', 'HTTP requests in flight', wholeNumber(1, 2000), 128)
  .option('--spread-ms <n>', "the sale's answerSpreadMs", wholeNumber(0, 60_000), 0)
  .option('--timeout <seconds>', 'gives up after this long', wholeNumber(1, 3600), 180)
  .parse()
  .opts<Record<'buyers' | 'units' | 'sizes' | 'servers' | 'connections' | 'spreadMs' | 'timeout', number>>();

async function withProgress(describe: () => string, work: Promise<void>): Promise<void> {
  const show = (): void => console.log(`  ${describe()}`);
  const timer = setInterval(show, 1000);
  await work.finally(() => clearInterval(timer));
  show();
}

function rowOf(name: string, tally: Tally): string {
  const latencies = [50, 90, 99, 100].map((percent) =>
    tally.count ? tally.percentileMs(percent).toFixed(1) : '-',
  );
  return (
    name.padEnd(10) +
    [tally.count, tally.perSecond.toFixed(0), ...latencies].map((cell) => String(cell).padStart(9)).join('')
  );
}

async function runRush(onStop: OnStop): Promise<{ problems: string[] }> {
  const stores = await throwawayStores(onStop);
  const env = {
    DATABASE_URL: await throwawayDatabase(stores.databaseUrl, onStop),
    REDIS_URL: stores.redisUrl,
    FLASHGATE_ADMIN_TOKEN: randomBytes(24).toString('hex'),
    FLASHGATE_JWT_SECRET: randomBytes(24).toString('hex'),
  };
  const urls: string[] = [];
  while (urls.length < options.servers) {
    const node = await startNode(env);
    process.on('exit', () => node.process.kill());
    onStop(() => node.kill('SIGTERM'));
    urls.push(node.url);
  }

  const admin = { url: urls[0] as string, bearer: () => env.FLASHGATE_ADMIN_TOKEN };
  const window = { startsAt: new Date(Date.now() + HOUR_MS), endsAt: new Date(Date.now() + 2 * HOUR_MS) };
  const sale = await createSampleSale(admin, {
    ...options,
    settings: { ...window, minAnswerMs: 0, answerSpreadMs: options.spreadMs },
  });
  const { buyers: size, connections } = options;
  const crowd = new Crowd({
    urls,
    saleId: sale.id,
    size,
    connections,
    jwtSecret: env.FLASHGATE_JWT_SECRET,
    wishOf: (index) => sampleWish(sale, index),
  });
  onStop(() => crowd.disperse());

  console.log(`${size} buyers, ${options.units} units, ${urls.length} server process(es)`);
  await withProgress(() => `${crowd.gathered} of ${size} buyers waiting on sockets`, crowd.gather());
  const startsAt = new Date(Date.now() + 1000);
  await request(
    admin,
    'mutation ($id: ID!, $input: SaleChanges!) { updateSale(saleId: $id, input: $input) { id } }',
    { id: sale.id, input: { startsAt } },
  );
  await withProgress(
    () => `${crowd.finished} of ${size} buyers answered, ${crowd.orders.length} orders`,
    crowd.rush(),
  );
  const endedAtMs = Date.now();

  console.log(
    `\n${''.padEnd(10)}${['count', 'per s', 'p50 ms', 'p90 ms', 'p99 ms', 'max ms'].map((title) => title.padStart(9)).join('')}`,
  );
  console.log(`${rowOf('Orders', crowd.replies.orders)}\n${rowOf('Refusals', crowd.replies.refusals)}\n`);
  console.log(`Start to last token:  ${crowd.lastTokenAtMs - startsAt.getTime()} ms`);
  console.log(`Start to last answer: ${endedAtMs - startsAt.getTime()} ms`);
  console.log(`Refusals by code:     ${countsText(crowd.refusalCodes)}`);
  console.log(`Buyers ended with:    ${countsText(crowd.endings)}`);

  const problems = await checkSale(
    env.DATABASE_URL,
    sale.id,
    crowd.orders.map((order) => order.id),
  );
  // Buyers and units are dealt out among the sizes alike, so every size has takers for as many as it can sell.
  const expected = Math.min(size, options.units);
  if (crowd.orders.length !== expected)
    problems.push(`${crowd.orders.length} units were sold, not ${expected}`);
  return { problems };
}

const run = await startInSteps(async (onStop) => {
  const interrupted = new Promise<never>((_resolve, reject) => {
    setTimeout(() => reject(new SetupError(`Gave up after ${options.timeout} s.`)), options.timeout * 1000);
    for (const signal of ['SIGINT', 'SIGTERM'])
      process.on(signal, () => reject(new SetupError('Interrupted.')));
  });
  return Promise.race([runRush(onStop), interrupted]);
}).catch(exitWith);
await run.stop();
console.log(
  run.problems.length
    ? `Postgres: FAILED\n${run.problems.join('\n')}`
    : 'Postgres: every acknowledged order is there, and the counts are exact.',
);
process.exit(run.problems.length ? 1 : 0);
