import { sampleWish } from '../../../src/cli/rehearsal/sample-sale.js';
import { PURCHASE, WATCH_ACCESS } from '../../../src/client/documents.js';
import { orderIdIn } from '../../support/raw-http.js';
import type { Buyer, PushedAccess } from '../crowd.js';
import { announceSale, challengeOf, gatherBuyers, timeStart, WATCH_TOKEN } from '../crowd.js';
import { deploy } from '../deployment.js';
import { bodyOf, type Figures, type Harness, isSoldOut } from '../harness.js';

const BUYERS_FOR_EACH_UNIT = 4;

/** A whole sale through nginx. Every buyer answers a quiz and tries to buy, and each winner pays at once. */
export async function timeRush(harness: Harness): Promise<Figures> {
  const [count, usesHttp] = [harness.sizes.buyers, harness.server.buysOverHttp];
  const units = Math.floor(count / BUYERS_FOR_EACH_UNIT);
  const { routeFrom, pay } = await deploy(harness);
  const sale = await announceSale(harness, units, 'QUIZ');
  const watch = usesHttp ? WATCH_TOKEN : WATCH_ACCESS;
  const buyers = await gatherBuyers(harness, routeFrom, { count, sale, watch, usesHttp });

  const [ids, payments] = [[] as string[], [] as Promise<unknown>[]];
  let lastPaidAtMs = 0;
  const buy = async (buyer: Buyer, access: PushedAccess): Promise<void> => {
    const challenge = await challengeOf(harness, sale.id, buyer, access);
    const { lines, idempotencyKey, solve } = sampleWish(sale, buyer.index);
    const answered = { challengeId: challenge.id, answer: solve?.(challenge) };
    const body = bodyOf(PURCHASE, {
      input: { saleId: sale.id, token: access.token, lines, idempotencyKey, ...answered },
    });
    const reply = await harness.untilAnswered(
      () => buyer.call(body),
      (text) => isSoldOut(text) || orderIdIn(text),
    );
    const id = orderIdIn(reply);
    if (!id) return;
    ids.push(id);
    payments.push(
      pay(reply).then(
        () => (lastPaidAtMs = Date.now()),
        (error: Error) => harness.problems.push(error.message),
      ),
    );
  };
  harness.retries = 0;
  const ownCpuBefore = process.cpuUsage();
  const { tally, startsAtMs, cpuUs } = await timeStart(harness, { sale, buyers }, buy);
  const ownCpu = process.cpuUsage(ownCpuBefore);
  await Promise.all(payments);

  const connections = await harness.postgresConnections();
  if (ids.length !== units) harness.problems.push(`The rush sold ${ids.length} of ${units} units.`);
  await harness.checkOrders(sale.id, ids, ids.length);
  return {
    'last answer, ms': tally.percentileMs(100),
    'median answer, ms': tally.percentileMs(50),
    'last payment, ms': lastPaidAtMs - startsAtMs,
    'CPU for a buyer, µs': cpuUs / count,
    "generator's CPU for a buyer, µs": (ownCpu.user + ownCpu.system) / count,
    retries: harness.retries,
    'Postgres connections': connections,
  };
}
