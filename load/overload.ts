import { program } from 'commander';
import { wholeNumber } from '../src/cli/run.js';
import { PURCHASE } from '../src/client/documents.js';
import { compareOrders } from './compare-orders.js';
import { Driver, repeat, type Shopper } from './driver.js';
import { liveMegabytes, type Node, WITH_PROBE } from './nodes.js';
import { OpenLoop, type Window } from './open-loop.js';
import { rawPost } from './raw-http.js';
import { missedOf, runScenario, type Stage, timeoutOption } from './scenario.js';

const SHOPPERS = 30_000;
const MEASURING_ORDERS = 30_000;

const options = program
  .name('npm run load:overload --')
  .description(
    'Finds how many purchases a second one server takes, offers it a multiple of that, then lets up.',
  )
  .option('--times <n>', 'the multiple of capacity', wholeNumber(1, 20), 5)
  .option('--seconds <n>', 'how long the overload lasts', wholeNumber(2, 60), 10)
  .option('--connections <n>', 'mind `ulimit -n`', wholeNumber(100, 15_000), 8000)
  .addOption(timeoutOption(120))
  .parse()
  .opts<Record<'times' | 'seconds' | 'connections' | 'timeout', number>>();

function printRow(name: string, { sent, orders, shed, refused }: Window, seconds: number): void {
  const rates = [sent, orders.count, shed, refused].map((count) => (count / seconds).toFixed(0));
  const latencies = [50, 99].map((percent) => orders.percentileMs(percent).toFixed(0));
  console.log(name.padEnd(14) + [...rates, ...latencies].map((cell) => cell.padStart(10)).join(''));
}

async function runOverload(stage: Stage): Promise<string[]> {
  const node = stage.nodes[0] as Node;
  const driver = new Driver(stage);
  const sale = await driver.openSale(100_000_000, {});
  const shoppers = await driver.shoppers(sale, SHOPPERS);
  const orderIds: string[] = [];
  const measure = (from: number): ReturnType<typeof repeat> =>
    repeat(
      (index) => index < MEASURING_ORDERS,
      async (index) => orderIds.push((await driver.purchase(sale, shoppers, from + index)).id),
    );
  await measure(0);
  const capacity = (await measure(MEASURING_ORDERS)).perSecond;
  console.log(`Capacity, with 128 requests in flight: ${capacity.toFixed(0)} orders/s`);

  const traffic = new OpenLoop((index) => {
    const { jwt, token } = shoppers[index % SHOPPERS] as Shopper;
    const body = `{"query":"${PURCHASE}","variables":{"input":{"saleId":"${sale.id}","token":"${token}","lines":[{"itemId":"${sale.items[0]?.id}"}],"idempotencyKey":"open-${index}"}}}`;
    return rawPost(body, jwt);
  });
  await traffic.connect(node.url, options.connections);
  console.log(
    `\n${''.padEnd(14)}${['offered/s', 'orders/s', 'shed/s', 'refused/s', 'p50 ms', 'p99 ms'].map((title) => title.padStart(10)).join('')}`,
  );
  printRow('Half capacity', await traffic.offer(capacity / 2, 2), 2);
  const megabytesBefore = await liveMegabytes(node);
  const overload = await traffic.offer(capacity * options.times, options.seconds);
  printRow(`${options.times} times`, overload, options.seconds);
  printRow('Next 2 s', await traffic.offer(capacity / 2, 2), 2);
  const after = await traffic.offer(capacity / 2, 2);
  printRow('Then', after, 2);
  await traffic.close();
  const growth = (await liveMegabytes(node)) - megabytesBefore;
  const kept = overload.orders.count / options.seconds / capacity;
  console.log(
    `\nUseful throughput under overload: ${(100 * kept).toFixed(0)}% of capacity. Live memory grew by ${growth.toFixed(0)} MB.`,
  );

  const missed = missedOf([
    [kept > 0.7, 'Useful throughput fell to 70% of capacity or less.'],
    [overload.orders.percentileMs(99) < 500, 'Accepted purchases had a p99 of 500 ms or more.'],
    [growth < 50, 'Live memory grew by 50 MB or more.'],
    [after.shed === 0 && after.orders.percentileMs(99) < 500, 'It was not back to normal within 2 s.'],
  ]);
  return [
    ...missed,
    ...(await compareOrders(stage.env.DATABASE_URL, sale.id, [...orderIds, ...traffic.orderIds])),
  ];
}

await runScenario({ ...options, nodeArgs: WITH_PROBE }, runOverload);
