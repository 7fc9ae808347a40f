import { program } from 'commander';
import { wholeNumber } from '../../src/cli/run.js';
import {
  gatherAudience,
  reportOf,
  SOCKETS_PER_PROCESS,
  untilAllNotified,
} from '../support/audience/audience.js';
import { compareOrders } from '../support/compare-orders.js';
import { Driver } from '../support/driver.js';
import { queryOnce } from '../support/nodes.js';
import type { Stage } from '../support/scenario.js';
import { missedOf, runScenario, timeoutOption } from '../support/scenario.js';

const options = program
  .name('npm run load:sockets --')
  .description(
    'Holds a very large crowd on sockets, across workers, through a sale with payments and expiries.',
  )
  .option('--buyers <n>', 'each holds a socket', wholeNumber(100, 200_000), 100_000)
  .option('--units <n>', 'stock, over all sizes; at most a tenth of the buyers', wholeNumber(8, 20_000), 2000)
  .option('--sizes <n>', 'items in the sale', wholeNumber(1, 100), 8)
  .addOption(timeoutOption(600))
  .parse()
  .opts<Record<'buyers' | 'units' | 'sizes' | 'timeout', number>>();

async function runSockets(stage: Stage): Promise<string[]> {
  const { buyers, units, sizes } = options;
  const driver = new Driver(stage);
  const sale = await driver.scheduleSale(units, sizes, { limitPerBuyer: 1, holdSeconds: 10 });
  const gaugeOf = async (name: string): Promise<number> => {
    const headers = { authorization: `Bearer ${stage.env.FLASHGATE_ADMIN_TOKEN}` };
    const text = await (await fetch(new URL('/metrics', stage.urls[0]), { headers })).text();
    return Number(new RegExp(`^flashgate_${name} (.+)$`, 'm').exec(text)?.[1]);
  };

  const [idleBytes, gatheringAtMs] = [await gaugeOf('memory_bytes'), Date.now()];
  const audience = await gatherAudience(stage, sale, buyers);
  const [sockets, bytes] = [await gaugeOf('sockets'), await gaugeOf('memory_bytes')];
  console.log(`${sockets} sockets are open, after ${Date.now() - gatheringAtMs} ms`);
  console.log(
    `Resident memory: ${(idleBytes / 1e6).toFixed(0)} MB before, ${(bytes / 1e6).toFixed(0)} MB now`,
  );

  const startsAtMs = await driver.start(sale);
  const told = await untilAllNotified(audience, buyers);
  console.log(`Start to last token: ${told.lastNotifiedAtMs - startsAtMs} ms`);
  const rushAtMs = Date.now();
  await audience('rush');
  console.log(`Everyone's purchase, and the resale of what expired: ${Date.now() - rushAtMs} ms`);

  const { orderIds, tokens, lostSockets } = await reportOf(audience);
  const counts = await queryOnce<{ status: string; count: number }>(
    stage.env.DATABASE_URL,
    'SELECT status, count(*)::int FROM orders GROUP BY status',
  );
  console.log(`Orders: ${counts.map(({ status, count }) => `${count} ${status}`).join(', ')}`);
  const countOf = (status: string): number => counts.find((row) => row.status === status)?.count ?? 0;
  return [
    ...missedOf([
      [
        sockets === buyers && lostSockets === 0,
        `${sockets} sockets were open, and ${lostSockets} were lost.`,
      ],
      [tokens === buyers, `Only ${tokens} buyers got a token.`],
      [countOf('PAID') === units && countOf('HELD') === 0, 'The units were not all paid for.'],
      [countOf('EXPIRED') > 0, 'No order expired.'],
    ]),
    ...(await compareOrders(stage.env.DATABASE_URL, sale.id, orderIds)),
  ];
}

await runScenario({ ...options, workers: Math.ceil(options.buyers / SOCKETS_PER_PROCESS) }, runSockets);
