// HTTP calls straight to the node, as fast as it answers. On a shared machine, nginx would be the bottleneck.

import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import type { SampleSale } from '../../../src/cli/rehearsal/sample-sale.js';
import { Tally } from '../../../src/cli/rehearsal/tally.js';
import { POLL_ACCESS, POLL_SALE, PURCHASE } from '../../../src/client/documents.js';
import { repeat } from '../../support/driver.js';
import { orderIdIn, RawPool, rawPost } from '../../support/raw-http.js';
import { bodyOf, type Figures, type Harness, isSoldOut } from '../harness.js';

const walletCall = (verb: string): string =>
  `mutation ($input: WalletChangeInput!) { ${verb}Wallet(input: $input) { ... on Wallet { balance } ... on Refusal { code } } }`;

/** An address from the range that is reserved for benchmarks. It is used only as the text of a header. */
const addressOf = (buyer: number): string => `198.18.${buyer >> 8}.${buyer & 255}`;

async function openPool({ node, sizes, stage }: Harness): Promise<RawPool> {
  const pool = await RawPool.open({ url: node.url }, sizes.connections);
  stage.onStop(() => pool.close());
  return pool;
}

/** Redis's commands and Postgres's transactions so far. Postgres reports its own up to a second late. */
async function storeCalls(harness: Harness): Promise<number> {
  const redis = new Redis(harness.stage.env.REDIS_URL);
  const stats = await redis.info('stats').finally(() => redis.disconnect());
  const commits = 'SELECT xact_commit FROM pg_stat_database WHERE datname = current_database()';
  return Number(/total_commands_processed:(\d+)/.exec(stats)?.[1]) + (await harness.readNumber(commits));
}

/** Warms up for half of the time, then measures. `isExpected` sees every reply, and only those that it accepts count. */
async function timeCalls(
  harness: Harness,
  requestAt: (index: number) => string,
  isExpected: (text: string) => boolean,
  { concurrency = harness.sizes.connections, pauseMs = 0 } = {},
): Promise<Figures> {
  const [pool, { seconds }] = [await openPool(harness), harness.sizes];
  let index = 0;
  const runFor = async (durationMs: number): Promise<{ tally: Tally; unexpected: number }> => {
    const [tally, endMs] = [new Tally(), performance.now() + durationMs];
    let unexpected = 0;
    const worker = async (): Promise<void> => {
      for (let sentAtMs = performance.now(); sentAtMs < endMs; sentAtMs = performance.now()) {
        const { status, text } = await pool.post(requestAt(index++));
        if (status === 200 && isExpected(text)) tally.record(sentAtMs, performance.now());
        else unexpected++;
        if (pauseMs > 0) await sleep(pauseMs);
      }
    };
    await Promise.all(Array.from({ length: concurrency }, worker));
    return { tally, unexpected };
  };
  await runFor(500 * seconds);
  const callsBefore = await storeCalls(harness);
  const [{ tally, unexpected }, cpuUs] = await harness.measure(() => runFor(1000 * seconds));
  return {
    'calls a second': tally.perSecond,
    'median, ms': tally.percentileMs(50),
    'p99, ms': tally.percentileMs(99),
    'CPU for a call, µs': cpuUs / tally.count,
    'unexpected replies': unexpected,
    'store calls a second': ((await storeCalls(harness)) - callsBefore) / seconds,
  };
}

/** Opens a sale, and returns a function that builds its `index`th purchase request. Buyers are used round-robin. */
async function purchasesIn(
  harness: Harness,
  units: number,
): Promise<[SampleSale, (index: number) => string]> {
  const [sale, pool] = [await harness.driver.openSale(units, {}), await openPool(harness)];
  const [lines, idempotencyKey] = [[{ itemId: sale.items[0]?.id, quantity: 1 }], '%%%%%%%%'];
  const halves: string[][] = [];
  const prepare = async (buyer: number): Promise<void> => {
    const requestOf = (query: string, variables: object): string =>
      rawPost(bodyOf(query, variables), harness.jwts[buyer], addressOf(buyer));
    const reply = await harness.untilAnswered(
      async () => (await pool.post(requestOf(POLL_ACCESS, { saleId: sale.id }))).text,
      (text) => text.includes('"GRANTED"'),
    );
    const { token } = JSON.parse(reply).data.purchaseAccess;
    halves[buyer] = requestOf(PURCHASE, { input: { saleId: sale.id, token, lines, idempotencyKey } }).split(
      idempotencyKey,
    );
  };
  await repeat((buyer) => buyer < harness.sizes.crowd, prepare);
  return [sale, (index) => (halves[index % halves.length] as string[]).join(String(10_000_000 + index))];
}

export async function timeOrders(
  harness: Harness,
  pace?: { concurrency: number; pauseMs: number },
): Promise<Figures> {
  const [sale, purchaseAt] = await purchasesIn(harness, 100_000_000);
  const ids: string[] = [];
  const isOrder = (text: string): boolean => {
    const id = orderIdIn(text);
    return id !== undefined && ids.push(id) > 0;
  };
  const figures = await timeCalls(harness, purchaseAt, isOrder, pace);
  await harness.checkOrders(sale.id, ids, 0);
  return figures;
}

export async function timeRefusals(harness: Harness): Promise<Figures> {
  const [, purchaseAt] = await purchasesIn(harness, 0);
  return timeCalls(harness, purchaseAt, isSoldOut);
}

export async function timeQueries(harness: Harness): Promise<Figures> {
  const request = rawPost(bodyOf(POLL_SALE, { saleId: (await harness.driver.openSale(1000, {})).id }));
  return timeCalls(
    harness,
    () => request,
    (text) => text.includes('"remaining"'),
  );
}

export async function timeDebits(harness: Harness): Promise<Figures> {
  const input = { buyerId: 'hot', currency: 'USD', amount: 1e9, idempotencyKey: 'opening' };
  await harness.driver.call(walletCall('credit'), { input });
  let debits = 0;
  const debitAt = (index: number): string =>
    rawPost(
      bodyOf(walletCall('debit'), { input: { ...input, amount: 1, idempotencyKey: `debit-${index}` } }),
      harness.stage.env.FLASHGATE_ADMIN_TOKEN,
    );
  const figures = await timeCalls(harness, debitAt, (text) => text.includes('"balance"') && ++debits > 0);
  if ((await harness.readNumber('SELECT balance FROM wallets')) !== input.amount - debits)
    harness.problems.push('The wallet does not match the replies.');
  return figures;
}
