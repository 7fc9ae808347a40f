import { setTimeout as sleep } from 'node:timers/promises';
import { repeat } from '../support/driver.js';
import { queryOnce } from '../support/nodes.js';
import { until } from '../support/until.js';
import { Buyer } from './buyer.js';
import { brokenPromises } from './checker.js';
import { FAULTS } from './faults.js';
import type { Call } from './history.js';
import { KEYED_OPS } from './history.js';
import type { Records } from './records.js';
import { readRecords } from './records.js';
import type { Rig } from './rig.js';
import type { ScheduledFault } from './schedule.js';
import { scheduleFor } from './schedule.js';
import { SeededRandom } from './seeded-random.js';
import type { ShopSale } from './shop.js';
import { Shop } from './shop.js';

const BUYERS = 30;
const WATCHERS = 8;
/** So that a run takes payments even if the faults left no room for one. */
const LATE_PAYMENTS = 3;
/** For each item. The fair line sells its units in one round of turns, and the wallet sale has the most left. */
const LATE_BUYERS_AT_ONCE = { hold: 5, wallet: 15, fairLine: 6 };
const MIN_FAULT_PHASE_MS = 5000;
/** The fifth promise. */
const SELL_OUT_MS = 10_000;

export interface RunReport {
  faults: ScheduledFault[];
  calls: number;
  orders: number;
  /** Calls that got no reply, or OUTCOME_UNKNOWN. */
  inDoubt: number;
  soldOutAfterMs: number;
  problems: string[];
}

const unsoldItems = ({ items, orders }: Records): string[] => {
  // Holds from the fault phase do not count: they must expire, and be sold again.
  const live = orders
    .filter(({ status, pay_by }) => status === 'PAID' || Date.parse(pay_by ?? '') > Date.now() + SELL_OUT_MS)
    .flatMap(({ lines }) => lines);
  const ordered = (id: string): number =>
    live.reduce((sum, line) => sum + (line.itemId === id ? line.quantity : 0), 0);
  return items.filter(({ id, stock }) => ordered(id) < stock).map(({ id }) => id);
};

/** New buyers order all free units, and a few pay. Returns the items that still had free units at the deadline. */
async function sellOut(shop: Shop, random: SeededRandom, deadlineMs: number): Promise<string[]> {
  let unsold = shop.sales.flatMap(({ items }) => items.map(({ id }) => id));
  let isOver = false;
  let arrivals = 0;
  const payments: Promise<unknown>[] = [];
  const keepBuying = async (sale: ShopSale, item: number): Promise<void> => {
    for (let buyer: Buyer | undefined; !isOver && unsold.includes(sale.items[item]?.id as string); ) {
      buyer ??= await Buyer.create(shop, `late-${arrivals++}`, random, item);
      const { id, status } = await buyer.buy(sale);
      if (id && status === 'HELD' && payments.length < LATE_PAYMENTS) payments.push(buyer.pay(id));
      if (id) buyer = undefined;
      else await sleep(100);
    }
  };
  const workers = shop.sales.flatMap((sale) =>
    sale.items.flatMap((_, item) =>
      Array.from({ length: LATE_BUYERS_AT_ONCE[sale.kind] }, () => keepBuying(sale, item)),
    ),
  );
  while (unsold.length > 0 && Date.now() < deadlineMs) {
    await sleep(150);
    unsold = unsoldItems(await readRecords(shop));
  }
  isOver = true;
  await Promise.all(workers);
  await Promise.all(payments);
  return unsold;
}

async function repeatEverySuccess({ history, rig }: Shop, random: SeededRandom): Promise<void> {
  const successes = history.calls.filter(({ op, reply }) => KEYED_OPS.includes(op) && !reply.code);
  await repeat(
    (index) => index < successes.length,
    (index) => history.ask(random.pick(rig.urls), successes[index] as Call),
    16,
  );
}

/** Whether the outbox has emptied, and each watcher has been shown the last version of their orders. */
async function hasCaughtUp(shop: Shop, watcherIds: string[]): Promise<boolean> {
  const watched = (await readRecords(shop)).orders.filter(
    (order) => order.sale_id === shop.sales[0]?.id && watcherIds.includes(order.buyer_id),
  );
  const isShown = watched.every(
    ({ id, version }) => shop.history.pushes.findLast((pushed) => pushed.id === id)?.version === version,
  );
  return isShown && (await queryOnce(shop.rig.postgres.url, 'SELECT FROM outbox LIMIT 1')).length === 0;
}

/** Injects faults into new sales, then checks the promises. The seed fixes faults and buyers' choices, but not timing. */
export async function runOnce(rig: Rig, seed: number, faultNames?: string[]): Promise<RunReport> {
  const random = new SeededRandom(String(seed));
  const faults = scheduleFor(random, rig.farm.topology, faultNames);
  const shop = new Shop(rig);
  await Promise.all([rig.farm.untilWhole(), rig.postgres.ensureStandby()]);
  for (const { name } of faults) await FAULTS[name]?.beforeSale?.(rig);
  const buyers = await Promise.all(
    Array.from({ length: BUYERS }, (_, n) => Buyer.create(shop, String(n), new SeededRandom(`${seed} ${n}`))),
  );
  await shop.createSales();
  const watchers = buyers.slice(0, WATCHERS);
  const stopWatching = watchers.map((buyer) => buyer.watch(shop.sales[0] as ShopSale));
  // However slow the machine is, some ask for a token before the start.
  await Promise.all(watchers.map((buyer) => buyer.buy(shop.sales[0] as ShopSale)));
  await shop.startSoon();

  let isFaultPhase = true;
  const shopping = Promise.all(buyers.map((buyer) => buyer.shopWhile(() => isFaultPhase)));
  const inject = async ({ name, atMs, forMs }: ScheduledFault): Promise<unknown> =>
    sleep(atMs).then(() => FAULTS[name]?.inject?.(rig, new SeededRandom(`${seed} ${name}`), forMs, shop));
  await Promise.all([sleep(MIN_FAULT_PHASE_MS), ...faults.map(inject)]).finally(() => (isFaultPhase = false));
  const healedAtMs = Date.now();

  await shopping;
  // Otherwise each of them would keep a unit for a turn of their own.
  const leaving = buyers.map((buyer) =>
    until('the buyer has left the fair line', () => buyer.leaveUnlessGranted(shop.sales[2] as ShopSale)),
  );
  await Promise.all([...leaving, shop.lengthenHolds()]);
  const buyingAfterMs = Date.now() - healedAtMs;
  const unsold = await sellOut(shop, random, healedAtMs + SELL_OUT_MS);
  const soldOutAfterMs = Date.now() - healedAtMs;
  await shop.close();
  await repeatEverySuccess(shop, random);
  for (const { name } of faults) await FAULTS[name]?.afterSale?.(rig);

  const missedEvents = await until(
    'subscribers have every change',
    () =>
      hasCaughtUp(
        shop,
        watchers.map(({ id }) => id),
      ),
    SELL_OUT_MS,
  ).then(
    () => [],
    (error: Error) => [`Subscriptions: ${error.message}`],
  );
  await Promise.all(stopWatching.map((stop) => stop()));
  const { calls } = shop.history;
  const records = await readRecords(shop);
  const problems = [
    ...brokenPromises(shop.history, records, shop.startsAtMs),
    ...unsold.map(
      (id) =>
        `P5: Item ${id} still had units that nobody could buy, ${SELL_OUT_MS} ms after the last fault. Buying began after ${buyingAfterMs} ms.`,
    ),
    ...missedEvents,
  ];
  for (const { id } of shop.sales) {
    const { audit } = await shop.admin<{ audit: { problems: string[] } }>(
      'query ($id: ID) { audit(saleId: $id) { problems } }',
      { id },
    );
    problems.push(...audit.problems.map((problem) => `Audit: ${problem}`));
  }
  const inDoubt = calls.filter(
    ({ reply }) => reply.code === 'NETWORK' || reply.code === 'OUTCOME_UNKNOWN',
  ).length;
  return { faults, calls: calls.length, orders: records.orders.length, inDoubt, soldOutAfterMs, problems };
}
