import { setTimeout as sleep } from 'node:timers/promises';
import type { SampleSale } from '../../src/cli/rehearsal/sample-sale.js';
import { sampleWish } from '../../src/cli/rehearsal/sample-sale.js';
import { Tally } from '../../src/cli/rehearsal/tally.js';
import { type Access, POLL_ACCESS, POLL_SALE, PURCHASE } from '../../src/client/documents.js';
import { subscribe } from '../support/audience/subscriber.js';
import { compareOrders } from '../support/compare-orders.js';
import { repeat } from '../support/driver.js';
import { cpuMicroseconds, liveMegabytes, queryOnce } from '../support/nodes.js';
import { orderIdIn, rawPost } from '../support/raw-http.js';
import { until } from '../support/until.js';
import type { Harness, Result } from './harness.js';
import { addressOf, bodyOf } from './harness.js';
import type { ServerName } from './servers.js';

const RUSH_UNITS = 1000;
const CHALLENGE =
  'mutation ($saleId: ID!) { result: requestChallenge(saleId: $saleId) { ... on Challenge { id prompt choices } } }';
const walletCall = (verb: string): string =>
  `mutation ($input: WalletChangeInput!) { ${verb}Wallet(input: $input) { ... on Wallet { balance } ... on Refusal { code } } }`;

const isSoldOut = (text: string): boolean => text.includes('"SOLD_OUT"') || text.includes('"ALL_HELD"');

/** Opens a sale, and returns a function that builds its `index`th purchase request. Buyers are used round-robin. */
async function purchasesIn(
  harness: Harness,
  units: number,
): Promise<[SampleSale, (index: number) => string]> {
  const { driver, pool, jwts } = harness;
  const sale = await driver.openSale(units, {});
  const halves = await Promise.all(
    jwts.map(async (_, buyer) => {
      const request = harness.requestOf(buyer, bodyOf(POLL_ACCESS, { saleId: sale.id }));
      // A busy node may ask for a retry.
      const token = await until(
        'the buyer has a token',
        async () => JSON.parse((await pool.post(request)).text).data?.purchaseAccess.token,
      );
      const input = {
        saleId: sale.id,
        token,
        lines: [{ itemId: sale.items[0]?.id, quantity: 1 }],
        idempotencyKey: '%%%%%%%%',
      };
      return harness.requestOf(buyer, bodyOf(PURCHASE, { input })).split(input.idempotencyKey);
    }),
  );
  return [sale, (index) => (halves[index % halves.length] as string[]).join(String(10_000_000 + index))];
}

async function timeOrders(
  harness: Harness,
  pace?: { concurrency: number; pauseMs: number },
): Promise<Result> {
  const [sale, purchaseAt] = await purchasesIn(harness, 100_000_000);
  const ids: string[] = [];
  const isOrder = (text: string): boolean => {
    const id = orderIdIn(text);
    return id !== undefined && ids.push(id) > 0;
  };
  const result = await harness.time(purchaseAt, isOrder, pace);
  harness.problems.push(...(await compareOrders(harness.stage.env.DATABASE_URL, sale.id, ids)));
  return result;
}

async function timeDebits(harness: Harness): Promise<Result> {
  const input = { buyerId: 'hot', currency: 'USD', amount: 1e9, idempotencyKey: 'opening' };
  await harness.driver.call(walletCall('credit'), { input });
  let debits = 0;
  const debitAt = (index: number): string =>
    rawPost(
      bodyOf(walletCall('debit'), { input: { ...input, amount: 1, idempotencyKey: `debit-${index}` } }),
      harness.stage.env.FLASHGATE_ADMIN_TOKEN,
    );
  const result = await harness.time(debitAt, (text) => text.includes('"balance"') && ++debits > 0);
  const [wallet] = await queryOnce<{ balance: string }>(
    harness.stage.env.DATABASE_URL,
    'SELECT balance FROM wallets',
  );
  if (Number(wallet?.balance) !== input.amount - debits)
    harness.problems.push('The wallet does not match the replies.');
  return result;
}

/** Puts every buyer on a socket, starts the sale, and has each do `act` with their token. Times the last to finish. */
async function timeStart(
  harness: Harness,
  sale: SampleSale,
  act: (index: number, token: string) => unknown,
): Promise<Result & { bytes: number }> {
  const { node, jwts, driver } = harness;
  const megabytesBefore = await liveMegabytes(node);
  const [tally, sockets, acts] = [new Tally(), [] as { terminate(): void }[], [] as Promise<unknown>[]];
  let [startsAtMs, lastAtMs] = [0, 0];
  const enter = async (index: number): Promise<void> => {
    const onAccess = ({ token }: Access): unknown =>
      token &&
      acts.push(
        Promise.resolve(act(index, token)).then(() => {
          lastAtMs = Date.now();
          tally.record(startsAtMs, lastAtMs);
        }),
      );
    const subscriber = { url: node.url, saleId: sale.id, jwt: jwts[index] as string, onAccess, onLost() {} };
    sockets.push(
      await until('the socket is let in', () =>
        subscribe(subscriber, { headers: { 'x-forwarded-for': addressOf(index) } }),
      ),
    );
  };
  await repeat((index) => index < jwts.length, enter, 50);
  const bytes = (1e6 * ((await liveMegabytes(node)) - megabytesBefore)) / jwts.length;

  startsAtMs = await driver.start(sale);
  const cpuBefore = await cpuMicroseconds(node);
  await until('everyone has a token', () => acts.length >= jwts.length);
  await Promise.all(acts);
  const cpuUs = ((await cpuMicroseconds(node)) - cpuBefore) / jwts.length;
  for (const socket of sockets) socket.terminate();
  return {
    value: lastAtMs - startsAtMs,
    p50Ms: tally.percentileMs(50),
    p99Ms: tally.percentileMs(99),
    cpuUs,
    bytes,
  };
}

async function timeRush(harness: Harness): Promise<Result> {
  const { driver, pool, jwts } = harness;
  const sale = await driver.scheduleSale(RUSH_UNITS, 1, {
    challenge: 'QUIZ',
    minAnswerMs: 0,
    answerSpreadMs: 0,
  });
  const ids: string[] = [];
  let wasted = 0;
  const postUntilAnswered = async (request: string, isAnswer: (text: string) => unknown): Promise<string> => {
    for (;;) {
      const { text } = await pool.post(request);
      if (isAnswer(text)) return text;
      wasted++;
      await sleep(Number(/"retryAfterMs":(\d+)/.exec(text)?.[1] ?? 1000));
    }
  };
  const challengeBody = bodyOf(CHALLENGE, { saleId: sale.id });
  const result = await timeStart(harness, sale, async (index, token) => {
    const challenge = JSON.parse(
      await postUntilAnswered(harness.requestOf(index, challengeBody), (text) => text.includes('"prompt"')),
    ).data.result;
    const { lines, idempotencyKey, solve } = sampleWish(sale, index);
    const input = {
      saleId: sale.id,
      token,
      lines,
      idempotencyKey,
      challengeId: challenge.id,
      answer: solve?.(challenge),
    };
    const id = orderIdIn(
      await postUntilAnswered(
        harness.requestOf(index, bodyOf(PURCHASE, { input })),
        (text) => isSoldOut(text) || orderIdIn(text),
      ),
    );
    if (id) ids.push(id);
  });
  if (ids.length !== Math.min(RUSH_UNITS, jwts.length))
    harness.problems.push(`The rush sold ${ids.length} units.`);
  harness.problems.push(...(await compareOrders(harness.stage.env.DATABASE_URL, sale.id, ids)));
  return { ...result, wasted };
}

export interface Workload {
  title: string;
  unit: '/s' | 'ms' | 'bytes';
  servers: ServerName[];
  /** How many times better than each peer Flashgate should be. A value below 1 allows it to be worse. */
  targets: Partial<Record<ServerName, number>>;
  /** The most calls to the stores that Flashgate may make in a second, at any request rate. */
  mostStoreCalls?: number;
  run(harness: Harness): Promise<Result>;
}

/** The memory of the sockets that the tokens were last timed on. */
const socketBytes = new WeakMap<Harness, number>();

async function timeTokens(harness: Harness): Promise<Result> {
  const result = await timeStart(harness, await harness.driver.scheduleSale(1, 1, {}), () => {});
  socketBytes.set(harness, result.bytes);
  return result;
}

/** In the order that they run. Sockets come first, so that their memory includes each buyer's verified JWT. */
export const WORKLOADS: Record<string, Workload> = {
  tokens: {
    title: 'Token to every socket',
    unit: 'ms',
    servers: ['apollo', 'bare'],
    targets: { apollo: 3, bare: 1 / 1.5 },
    run: timeTokens,
  },
  memory: {
    title: 'Memory per socket',
    unit: 'bytes',
    servers: ['apollo', 'bare'],
    targets: { apollo: 2 },
    async run(harness) {
      if (!socketBytes.has(harness)) await timeTokens(harness);
      return { value: socketBytes.get(harness) as number };
    },
  },
  orders: {
    title: 'Durable orders',
    unit: '/s',
    servers: ['mercurius', 'guarded', 'apollo'],
    targets: { mercurius: 3 },
    run: (harness) => timeOrders(harness),
  },
  lone: {
    title: 'A lone purchase',
    unit: 'ms',
    servers: ['mercurius', 'apollo'],
    targets: { mercurius: 1 / 1.5 },
    run: (harness) =>
      timeOrders(harness, { concurrency: 1, pauseMs: 10 }).then((result) => ({
        ...result,
        value: result.p50Ms as number,
      })),
  },
  refusals: {
    title: 'Refusals once sold out',
    unit: '/s',
    servers: ['mercurius', 'apollo'],
    targets: { mercurius: 2 },
    mostStoreCalls: 500,
    run: async (harness) => harness.time((await purchasesIn(harness, 0))[1], isSoldOut),
  },
  query: {
    title: 'Sale queries',
    unit: '/s',
    servers: ['mercurius', 'apollo', 'bare'],
    targets: { mercurius: 2.5, bare: 0.8 },
    async run(harness) {
      const request = rawPost(bodyOf(POLL_SALE, { saleId: (await harness.driver.openSale(1000, {})).id }));
      return harness.time(
        () => request,
        (text) => text.includes('"remaining"'),
      );
    },
  },
  debits: {
    title: 'Debits of one wallet',
    unit: '/s',
    servers: ['mercurius'],
    targets: { mercurius: 5 },
    run: timeDebits,
  },
  rush: { title: 'Whole rush', unit: 'ms', servers: ['apollo'], targets: { apollo: 2.5 }, run: timeRush },
};
