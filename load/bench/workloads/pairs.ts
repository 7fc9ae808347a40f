import { setTimeout as sleep } from 'node:timers/promises';
import { Tally } from '../../../src/cli/rehearsal/tally.js';
import { PURCHASE } from '../../../src/client/documents.js';
import { orderIdIn } from '../../support/raw-http.js';
import { accessIn, type Buyer, gatherBuyers, WATCH_TOKEN } from '../crowd.js';
import { deploy } from '../deployment.js';
import { bodyOf, type Figures, type Harness } from '../harness.js';

/** Enough that each stays within the default rate limit. */
const BUYERS = 500;
const [SLOW, FAST] = [40, 1000];

/** Starts `step` at random times, as independent buyers would, however long the earlier ones take. */
async function arrive(perSecond: number, seconds: number, step: () => Promise<void>): Promise<void> {
  const steps: Promise<void>[] = [];
  for (let dueAtMs = performance.now(); steps.length < perSecond * seconds; ) {
    dueAtMs -= (1000 / perSecond) * Math.log(1 - Math.random());
    const waitMs = dueAtMs - performance.now();
    if (waitMs > 0) await sleep(waitMs);
    const running = step();
    // A failure is reported below.
    running.catch(() => {});
    steps.push(running);
  }
  await Promise.all(steps);
}

/** Purchases on sockets through nginx, at a steady rate. The shop's backend confirms each one's payment at once. */
export async function timePairs(harness: Harness): Promise<Figures> {
  const { routeFrom, pay } = await deploy(harness);
  const sale = await harness.driver.openSale(1_000_000, {});
  const buyers = await gatherBuyers(harness, routeFrom, { count: BUYERS, sale, watch: WATCH_TOKEN });
  const lines = [{ itemId: sale.items[0]?.id, quantity: 1 }];
  const ids: string[] = [];
  let sent = 0;

  const timeAt = async (perSecond: number): Promise<Figures> => {
    const [pairs, purchases, payments] = [new Tally(), new Tally(), new Tally()];
    await arrive(perSecond, harness.sizes.seconds, async () => {
      const buyer = buyers[sent++ % BUYERS] as Buyer;
      const { token } = accessIn(buyer.firstMessage);
      const body = bodyOf(PURCHASE, {
        input: { saleId: sale.id, token, lines, idempotencyKey: `order-${sent}` },
      });
      const sentAtMs = performance.now();
      const reply = await harness.untilAnswered(() => buyer.call(body), orderIdIn);
      const orderedAtMs = performance.now();
      ids.push(orderIdIn(reply) as string);
      await pay(reply);
      purchases.record(sentAtMs, orderedAtMs);
      payments.record(orderedAtMs, performance.now());
      pairs.record(sentAtMs, performance.now());
    });
    return {
      [`pair at ${perSecond}/s, ms`]: pairs.percentileMs(50),
      [`pair's p99 at ${perSecond}/s, ms`]: pairs.percentileMs(99),
      [`purchase at ${perSecond}/s, ms`]: purchases.percentileMs(50),
      [`payment at ${perSecond}/s, ms`]: payments.percentileMs(50),
    };
  };
  // The first round warms the code up, and the second lets the work that it left behind end.
  await timeAt(FAST);
  await timeAt(SLOW);
  harness.retries = 0;
  const slow = await timeAt(SLOW);
  const [fast, cpuUs] = await harness.measure(() => timeAt(FAST));
  await harness.checkOrders(sale.id, ids, ids.length);
  return {
    ...slow,
    ...fast,
    [`CPU for a pair at ${FAST}/s, µs`]: cpuUs / (FAST * harness.sizes.seconds),
    retries: harness.retries,
  };
}
