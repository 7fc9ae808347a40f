import { execFileSync } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { program } from 'commander';
import { wholeNumber } from '../src/cli/run.js';
import { PURCHASE } from '../src/client/documents.js';
import { compareOrders } from './compare-orders.js';
import { Driver, repeat } from './driver.js';
import { liveMegabytes, type Node, WITH_PROBE } from './nodes.js';
import { OpenLoop, type Window } from './open-loop.js';
import { orderIdIn, RawPool, rawPost } from './raw-http.js';
import { missedOf, runScenario, type Stage, timeoutOption } from './scenario.js';

const KEY_SLOT = '%%%%%%%%';
const SHOPPERS = 30_000;
const BURST_SECONDS = 3;
const SUSTAINED_SECONDS = 20;
/** The first also warms the server up. */
const REQUESTS_IN_FLIGHT = [128, 128, 512, 1024];

/** Each connection comes from a loopback address of its own, which takes Linux. */
const addressOf = (line: number): string => `127.1.${line >> 7}.${1 + (line & 127)}`;

const options = program
  .name('npm run load:overload --')
  .description(
    'Finds how many purchases a second one server takes, offers it a multiple of that, then lets up.',
  )
  .option('--times <n>', 'the multiple of capacity', wholeNumber(1, 20), 5)
  .option('--seconds <n>', 'how long the overload lasts', wholeNumber(2, 120), 60)
  .option('--connections <n>', 'mind `ulimit -n`', wholeNumber(100, 15_000), 8000)
  .option('--proxied', "the connections are a proxy's, and not the clients' own")
  .addOption(timeoutOption(240))
  .parse()
  .opts<Record<'times' | 'seconds' | 'connections' | 'timeout', number> & { proxied?: boolean }>();

const LAST_CORE = availableParallelism() - 1;
/** Processes that are started afterwards keep to the same. */
const keepToCores = (cores: string): unknown =>
  execFileSync('taskset', ['--all-tasks', '--cpu-list', '--pid', cores, String(process.pid)]);

function printRow(name: string, { sent, orders, shed, refused }: Window, seconds: number): void {
  const rates = [sent, orders.count, shed.count, refused].map((count) => (count / seconds).toFixed(0));
  const latencies = [orders.percentileMs(50), orders.percentileMs(99), shed.percentileMs(99) || 0].map(
    Math.round,
  );
  console.log(name.padEnd(14) + [...rates, ...latencies].map((cell) => String(cell).padStart(10)).join(''));
}

async function runOverload(stage: Stage): Promise<string[]> {
  // On the same cores, offering five times as much would itself take a third of the capacity that was measured.
  keepToCores(String(LAST_CORE));
  const node = stage.nodes[0] as Node;
  const driver = new Driver(stage);
  const sale = await driver.openSale(100_000_000, {});
  const shoppers = await driver.shoppers(sale, SHOPPERS);
  const orderIds: string[] = [];
  const halves = shoppers.map(({ jwt, token }) => {
    const input = {
      saleId: sale.id,
      token,
      lines: [{ itemId: sale.items[0]?.id }],
      idempotencyKey: KEY_SLOT,
    };
    return rawPost(JSON.stringify({ query: PURCHASE, variables: { input } }), jwt).split(KEY_SLOT);
  });
  let made = 0;
  const nextPurchase = (): string => (halves[++made % SHOPPERS] as string[]).join(String(10_000_000 + made));
  async function ordersPerSecond(lanes: number, seconds: number): Promise<number> {
    const pool = await RawPool.open(node.url, lanes, addressOf);
    const [ordersBefore, startMs] = [orderIds.length, performance.now()];
    const buy = async (): Promise<void> => {
      const id = orderIdIn((await pool.post(nextPurchase())).text);
      if (id) orderIds.push(id);
    };
    await repeat(() => performance.now() < startMs + 1000 * seconds, buy, lanes);
    pool.close();
    const rate = (1000 * (orderIds.length - ordersBefore)) / (performance.now() - startMs);
    console.log(`With ${lanes} requests in flight, for ${seconds} s: ${rate.toFixed(0)} orders/s`);
    return rate;
  }
  const bursts: number[] = [];
  for (const lanes of REQUESTS_IN_FLIGHT) bursts.push(await ordersPerSecond(lanes, BURST_SECONDS));
  const bestLanes = REQUESTS_IN_FLIGHT[bursts.indexOf(Math.max(...bursts))] as number;
  // The best of several short runs is partly luck, which the long overload cannot have.
  const sustained = await ordersPerSecond(bestLanes, SUSTAINED_SECONDS);
  const capacity = Math.max(...bursts, sustained);

  const traffic = new OpenLoop(nextPurchase);
  await traffic.connect(node.url, options.connections, addressOf);
  console.log(
    `\n${''.padEnd(14)}${['offered/s', 'orders/s', 'shed/s', 'refused/s', 'p50 ms', 'p99 ms', 'shed p99'].map((title) => title.padStart(10)).join('')}`,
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
  const useful = overload.orders.count / options.seconds;
  const percentOf = (rate: number): string => ((100 * useful) / rate).toFixed(0);
  console.log(
    `\nUseful throughput under overload: ${percentOf(sustained)}% of the sustained peak, and ${percentOf(capacity)}% of the best burst. Live memory grew by ${growth.toFixed(0)} MB.`,
  );

  const missed = missedOf([
    [
      overload.sent > 0.95 * capacity * options.times * options.seconds,
      'The generator could not offer that much.',
    ],
    [useful > 0.7 * sustained, 'Useful throughput fell to 70% of the sustained peak or less.'],
    [overload.orders.percentileMs(99) < 500, 'Accepted purchases had a p99 of 500 ms or more.'],
    [growth < 50, 'Live memory grew by 50 MB or more.'],
    [after.shed.count === 0 && after.orders.percentileMs(99) < 500, 'It was not back to normal within 2 s.'],
  ]);
  return [
    ...missed,
    ...(await compareOrders(stage.env.DATABASE_URL, sale.id, [...orderIds, ...traffic.orderIds])),
  ];
}

const variables = { FLASHGATE_TRUSTED_PROXIES: options.proxied ? '127.0.0.0/8' : '127.0.0.1' };
keepToCores(`0-${LAST_CORE - 1}`);
await runScenario({ ...options, nodeArgs: WITH_PROBE, variables }, runOverload);
