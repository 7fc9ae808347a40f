import { program } from 'commander';
import { signBuyerJwt } from '../../src/cli/rehearsal/buyer-jwt.js';
import { Crowd, countsText } from '../../src/cli/rehearsal/crowd.js';
import { sampleWish } from '../../src/cli/rehearsal/sample-sale.js';
import { wholeNumber } from '../../src/cli/run.js';
import { compareOrders } from '../support/compare-orders.js';
import { Driver } from '../support/driver.js';
import {
  printTallies,
  runScenario,
  type Stage,
  serversOption,
  timeoutOption,
  withProgress,
} from '../support/scenario.js';

const options = program
  .name('npm run load --')
  .description('Drives a crowd through a whole sale (socket, token, quiz, purchase) on servers of its own.')
  .option('--buyers <n>', 'each holds a socket, so mind `ulimit -n`', wholeNumber(1, 50_000), 5000)
  .option('--units <n>', 'stock, over all sizes', wholeNumber(1, 1_000_000), 1000)
  .option('--sizes <n>', 'items in the sale', wholeNumber(1, 100), 1)
  .addOption(serversOption())
  .option('--connections <n>', 'HTTP requests in flight', wholeNumber(1, 2000), 128)
  .option('--spread-ms <n>', "the sale's answerSpreadMs", wholeNumber(0, 60_000), 0)
  .addOption(timeoutOption(180))
  .parse()
  .opts<Record<'buyers' | 'units' | 'sizes' | 'servers' | 'connections' | 'spreadMs' | 'timeout', number>>();

async function runRush(stage: Stage): Promise<string[]> {
  const { urls, env, onStop } = stage;
  const driver = new Driver(stage);
  const sale = await driver.scheduleSale(options.units, options.sizes, {
    challenge: 'QUIZ',
    minAnswerMs: 0,
    answerSpreadMs: options.spreadMs,
  });
  const { buyers: size, connections } = options;
  const crowd = new Crowd({
    urls,
    saleId: sale.id,
    size,
    connections,
    signJwt: (buyerId) => signBuyerJwt(env.FLASHGATE_JWT_SECRET, buyerId),
    wishOf: (index) => sampleWish(sale, index),
  });
  onStop(() => crowd.disperse());

  console.log(`${size} buyers, ${options.units} units, ${urls.length} server process(es)`);
  await withProgress(() => `${crowd.gathered} of ${size} buyers waiting on sockets`, crowd.gather());
  const startsAtMs = await driver.start(sale);
  await withProgress(
    () => `${crowd.finished} of ${size} buyers answered, ${crowd.orders.length} orders`,
    crowd.rush(),
  );
  const endedAtMs = Date.now();

  printTallies({ Orders: crowd.replies.orders, Refusals: crowd.replies.refusals });
  console.log(`Start to last token:  ${crowd.lastTokenAtMs - startsAtMs} ms`);
  console.log(`Start to last answer: ${endedAtMs - startsAtMs} ms`);
  console.log(`Refusals by code:     ${countsText(crowd.refusalCodes)}`);
  console.log(`Buyers ended with:    ${countsText(crowd.endings)}`);

  const problems = await compareOrders(
    env.DATABASE_URL,
    sale.id,
    crowd.orders.map((order) => order.id),
  );
  // Buyers and units are divided among the sizes in the same way, so every size has enough buyers.
  const expected = Math.min(size, options.units);
  if (crowd.orders.length !== expected)
    problems.push(`${crowd.orders.length} units were sold, not ${expected}`);
  return problems;
}

await runScenario(options, runRush);
