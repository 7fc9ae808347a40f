import { setTimeout as sleep } from 'node:timers/promises';
import { repeat } from '../support/driver.js';
import { queryOnce } from '../support/nodes.js';
import { until } from '../support/until.js';
import { brokenPromises } from './checker.js';
import { Customer } from './customer.js';
import { Dice } from './dice.js';
import { FAULTS } from './faults.js';
import type { Call } from './history.js';
import { KEYED_OPS } from './history.js';
import type { Stall } from './market.js';
import { Market } from './market.js';
import type { Records } from './records.js';
import { readRecords } from './records.js';
import type { Rig } from './rig.js';
import type { Strike } from './schedule.js';
import { scheduleFor } from './schedule.js';

const CUSTOMERS = 30;
const WATCHERS = 8;
/** So that a run takes payments even if the faults left no room for one. */
const LATE_PAYMENTS = 3;
/** For each item. A line's units go in one round of turns, and the wallet sale has the most left. */
const LATE_BUYERS_AT_ONCE = { hold: 5, wallet: 15, line: 6 };
const MIN_STORM_MS = 5000;
/** The fifth promise. */
const SELL_OUT_MS = 10_000;

export interface RunReport {
  strikes: Strike[];
  calls: number;
  orders: number;
  /** Calls that got no reply, or OUTCOME_UNKNOWN. */
  inDoubt: number;
  soldOutAfterMs: number;
  problems: string[];
}

const unsoldItems = ({ items, orders }: Records): string[] => {
  // The storm's holds do not count: they must expire, and be sold again.
  const live = orders
    .filter(({ status, pay_by }) => status === 'PAID' || Date.parse(pay_by ?? '') > Date.now() + SELL_OUT_MS)
    .flatMap(({ lines }) => lines);
  const ordered = (id: string): number =>
    live.reduce((sum, line) => sum + (line.itemId === id ? line.quantity : 0), 0);
  return items.filter(({ id, stock }) => ordered(id) < stock).map(({ id }) => id);
};

/** New customers buy whatever no order has, and a few pay. Returns the items that still had such units at the deadline. */
async function sellOut(market: Market, dice: Dice, deadlineMs: number): Promise<string[]> {
  let unsold = market.stalls.flatMap(({ items }) => items.map(({ id }) => id));
  let isOver = false;
  let arrivals = 0;
  const payments: Promise<unknown>[] = [];
  const keepBuying = async (stall: Stall, item: number): Promise<void> => {
    for (let customer: Customer | undefined; !isOver && unsold.includes(stall.items[item]?.id as string); ) {
      customer ??= await Customer.arrive(market, `late-${arrivals++}`, dice, item);
      const { id, status } = await customer.buy(stall);
      if (id && status === 'HELD' && payments.length < LATE_PAYMENTS) payments.push(customer.pay(id));
      if (id) customer = undefined;
      else await sleep(100);
    }
  };
  const lanes = market.stalls.flatMap((stall) =>
    stall.items.flatMap((_, item) =>
      Array.from({ length: LATE_BUYERS_AT_ONCE[stall.kind] }, () => keepBuying(stall, item)),
    ),
  );
  while (unsold.length > 0 && Date.now() < deadlineMs) {
    await sleep(150);
    unsold = unsoldItems(await readRecords(market));
  }
  isOver = true;
  await Promise.all(lanes);
  await Promise.all(payments);
  return unsold;
}

async function repeatEverySuccess({ history, rig }: Market, dice: Dice): Promise<void> {
  const successes = history.calls.filter(({ op, told }) => KEYED_OPS.includes(op) && !told.code);
  await repeat(
    (index) => index < successes.length,
    (index) => history.ask(dice.pick(rig.urls), successes[index] as Call),
    16,
  );
}

/** Whether the outbox has emptied, and each watcher has been shown the last version of their orders. */
async function hasCaughtUp(market: Market, watcherIds: string[]): Promise<boolean> {
  const watched = (await readRecords(market)).orders.filter(
    (order) => order.sale_id === market.stalls[0]?.id && watcherIds.includes(order.buyer_id),
  );
  const isShown = watched.every(
    ({ id, version }) => market.history.pushes.findLast((pushed) => pushed.id === id)?.version === version,
  );
  return isShown && (await queryOnce(market.rig.postgres.url, 'SELECT FROM outbox LIMIT 1')).length === 0;
}

/** One storm of faults over fresh sales, and the reckoning. The seed fixes the faults and each customer's dice, but not the timing. */
export async function runOnce(rig: Rig, seed: number, faultNames?: string[]): Promise<RunReport> {
  const dice = new Dice(String(seed));
  const strikes = scheduleFor(dice, rig.farm.topology, faultNames);
  const market = new Market(rig);
  await Promise.all([rig.farm.untilWhole(), rig.postgres.ensureStandby()]);
  for (const { name } of strikes) await FAULTS[name]?.beforeSale?.(rig);
  const customers = await Promise.all(
    Array.from({ length: CUSTOMERS }, (_, n) => Customer.arrive(market, String(n), new Dice(`${seed} ${n}`))),
  );
  await market.createSales();
  const watchers = customers.slice(0, WATCHERS);
  const stopWatching = watchers.map((customer) => customer.watch(market.stalls[0] as Stall));
  // However slow the machine is, some ask for a token before the start.
  await Promise.all(watchers.map((customer) => customer.buy(market.stalls[0] as Stall)));
  await market.startSoon();

  let isStorming = true;
  const shopping = Promise.all(customers.map((customer) => customer.shopWhile(() => isStorming)));
  const strike = async ({ name, atMs, forMs }: Strike): Promise<unknown> =>
    sleep(atMs).then(() => FAULTS[name]?.strike?.(rig, new Dice(`${seed} ${name}`), forMs, market));
  await Promise.all([sleep(MIN_STORM_MS), ...strikes.map(strike)]).finally(() => (isStorming = false));
  const healedAtMs = Date.now();

  await shopping;
  // Otherwise each of them would keep a unit for a turn of their own.
  const leaving = customers.map((customer) =>
    until('they have gone', () => customer.goHome(market.stalls[2] as Stall)),
  );
  await Promise.all([...leaving, market.lengthenHolds()]);
  const buyingAfterMs = Date.now() - healedAtMs;
  const unsold = await sellOut(market, dice, healedAtMs + SELL_OUT_MS);
  const soldOutAfterMs = Date.now() - healedAtMs;
  await market.close();
  await repeatEverySuccess(market, dice);
  for (const { name } of strikes) await FAULTS[name]?.afterSale?.(rig);

  const lateNews = await until(
    'subscribers have every change',
    () =>
      hasCaughtUp(
        market,
        watchers.map(({ id }) => id),
      ),
    SELL_OUT_MS,
  ).then(
    () => [],
    (error: Error) => [`PubSub: ${error.message}`],
  );
  await Promise.all(stopWatching.map((stop) => stop()));
  const { calls } = market.history;
  const records = await readRecords(market);
  const problems = [
    ...brokenPromises(market.history, records, market.startsAtMs),
    ...unsold.map(
      (id) =>
        `P5: Item ${id} still had units that nobody could buy, ${SELL_OUT_MS} ms after the last fault. Buying began after ${buyingAfterMs} ms.`,
    ),
    ...lateNews,
  ];
  for (const { id } of market.stalls) {
    const { audit } = await market.admin<{ audit: { problems: string[] } }>(
      'query ($id: ID) { audit(saleId: $id) { problems } }',
      { id },
    );
    problems.push(...audit.problems.map((problem) => `Audit: ${problem}`));
  }
  const inDoubt = calls.filter(
    ({ told }) => told.code === 'NETWORK' || told.code === 'OUTCOME_UNKNOWN',
  ).length;
  return { strikes, calls: calls.length, orders: records.orders.length, inDoubt, soldOutAfterMs, problems };
}
