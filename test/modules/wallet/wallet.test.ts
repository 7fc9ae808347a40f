import pg from 'pg';
import { describe, expect, it } from 'vitest';
import { pseudonymOf } from '../../../dist/src/infra/redis/pseudonym.js';
import { countBy, errorOf, newBuyer, outcomeOf, PURCHASE, times } from '../../support/api.ts';
import { changeWallet, FULL_ORDER, heldOrder, stateOf } from '../../support/money.ts';
import { canProxyRedis, useShop } from '../../support/shop.ts';

const shop = useShop({ FLASHGATE_RATE_LIMIT: '1000' });

const twoProcesses = () => times(2, () => shop.addNode({ ownProcess: true }));
const outcomes = (results) => countBy(results.map((result) => result.code ?? 'DONE'));
const gateKey = (buyer) => `${shop.keyPrefix}{wallet:USD:${pseudonymOf(buyer.id)}}:gate`;
const FROM_WALLET = { checkout: 'PAY_FROM_WALLET' };

async function funded(amount, buyer) {
  const owner = buyer ?? (await newBuyer());
  await shop.money.credit(owner, amount);
  return owner;
}

describe('a wallet', () => {
  it('starts empty, is one per currency, and keeps a ledger that buyer and admin can page through', async () => {
    const { buyer, order } = await heldOrder(shop, { price: 4 });
    expect(await shop.money.balance(buyer)).toBe(0);
    await shop.money.credit(buyer, 10, { key: 'gift' });
    await shop.money.credit(buyer, 99, { currency: 'EUR' });
    await shop.money.debit(buyer, 3, { key: 'fee' });
    await shop.money.pay(buyer, order);
    await shop.money.refund(order);
    expect(await shop.node.ask('{ myWallet(currency: "USD") { buyerId balance } }', {}, buyer.jwt)).toEqual({
      myWallet: { buyerId: buyer.id, balance: 7 },
    });

    const page = '{ nodes { number kind amount balanceAfter orderId idempotencyKey } nextCursor }';
    const entries = [
      { number: 4, kind: 'REFUND', amount: 4, balanceAfter: 7, orderId: order.id, idempotencyKey: null },
      { number: 3, kind: 'PAYMENT', amount: 4, balanceAfter: 3, orderId: order.id, idempotencyKey: null },
      { number: 2, kind: 'DEBIT', amount: 3, balanceAfter: 7, orderId: null, idempotencyKey: 'fee' },
      { number: 1, kind: 'CREDIT', amount: 10, balanceAfter: 10, orderId: null, idempotencyKey: 'gift' },
    ];
    expect(
      await shop.money.call(`{ result: ledger(buyerId: "${buyer.id}", currency: "USD") ${page} }`),
    ).toEqual({ nodes: entries, nextCursor: null });
    const mine = (after) =>
      shop.money.call(
        `query ($after: String) { result: myLedger(currency: "USD", first: 3, after: $after) ${page} }`,
        { after },
        buyer.jwt,
      );
    const first = await mine();
    expect([...first.nodes, ...(await mine(first.nextCursor)).nodes]).toEqual(
      entries.map((entry) => ({ ...entry, idempotencyKey: null })),
    );
    await expect(shop.sql('UPDATE ledger SET amount = 1')).rejects.toThrow(/append-only/);
    await expect(shop.sql('DELETE FROM ledger')).rejects.toThrow(/append-only/);
  });

  it('applies a key once, returns the current balance on a repeat, and refuses it with another amount', async () => {
    const buyer = await newBuyer();
    expect(await shop.money.debit(buyer, 4, { key: 'b' })).toMatchObject({ code: 'INSUFFICIENT_BALANCE' });
    expect(await times(20, () => shop.money.credit(buyer, 10, { key: 'a' }))).toEqual(
      Array(20).fill({ balance: 10 }),
    );
    expect(await times(20, () => shop.money.debit(buyer, 4, { key: 'b' }))).toEqual(
      Array(20).fill({ balance: 6 }),
    );
    expect(await shop.money.credit(buyer, 10, { key: 'a' })).toEqual({ balance: 6 });
    const reused = [
      await shop.money.credit(buyer, 11, { key: 'a' }),
      await shop.money.debit(buyer, 10, { key: 'a' }),
      await shop.money.debit(buyer, 1, { key: 'b' }),
    ];
    expect(outcomes(reused)).toEqual({ KEY_REUSED: 3 });
    expect(await shop.money.credit(await newBuyer(), 5, { key: 'a' })).toEqual({ balance: 5 });
  });

  it('names the field of bad input, and leaves its batch alone', async () => {
    const buyer = await funded(Number.MAX_SAFE_INTEGER - 10);
    const good = { buyerId: buyer.id, currency: 'USD', amount: 1, idempotencyKey: 'k' };
    const cases = [
      { amount: 0 },
      { amount: 1.5 },
      { amount: -1 },
      { amount: 11 },
      { currency: 'dollars' },
      { buyerId: '' },
      { buyerId: 'a\0' },
      { idempotencyKey: 'k'.repeat(10_000) },
    ];
    await times(cases.length, async (index) => {
      const [reply] = await Promise.all([
        shop.node.sendAsAdmin(changeWallet('credit'), { input: { ...good, ...cases[index] } }),
        shop.money.credit(buyer, 1),
      ]);
      expect(errorOf(reply)).toMatchObject({
        code: 'BAD_USER_INPUT',
        message: expect.stringContaining(`input.${Object.keys(cases[index])}`),
      });
    });
    expect(await shop.money.balance(buyer)).toBe(Number.MAX_SAFE_INTEGER - 2);
    expect(await shop.money.debit(buyer, Number.MAX_SAFE_INTEGER - 2)).toEqual({ balance: 0 });
  });
});

describe('no overspend, on two processes', () => {
  it('lets one of two payments of 6 through a balance of 10, whichever way they are made', async () => {
    const nodes = await twoProcesses();
    const [holding, direct] = await Promise.all(
      [{}, FROM_WALLET].map((input) => times(2, () => shop.createSale({ price: 6, stock: 50, ...input }))),
    );
    const ways = {
      debit: async (node, buyer) => () => node.money.debit(buyer, 6),
      payOrder: async (node, buyer, index) => {
        const order = await node.purchase(await node.enter(holding[index], buyer.id));
        return () => node.money.pay(buyer, order);
      },
      purchase: async (node, buyer, index) => {
        const entrant = await node.enter(direct[index], buyer.id);
        return () => node.purchase(entrant);
      },
    };
    for (const pair of Object.keys(ways).flatMap((a) => Object.keys(ways).map((b) => [a, b]))) {
      const buyer = await funded(10);
      const payments = await times(2, (index) => ways[pair[index]](nodes[index], buyer, index));
      expect([pair, outcomes(await times(2, (index) => payments[index]()))]).toEqual([
        pair,
        { DONE: 1, INSUFFICIENT_BALANCE: 1 },
      ]);
      expect(await shop.money.balance(buyer)).toBe(4);
    }
    expect(await shop.money.problems()).toEqual([]);
  });

  it.each([
    [10, 1, false],
    [3004, 500, false],
    [3004, 500, true],
  ])(
    'takes from a balance of %i exactly %i of 1,000 debits of 6 (Redis emptied halfway: %s)',
    async (balance, expected, empties) => {
      const nodes = await twoProcesses();
      const buyer = await funded(balance);
      let answered = 0;
      const lanes = await times(100, async (lane) => {
        const results = [];
        for (let i = 0; i < 10; i++) {
          results.push(await nodes[lane % 2].money.debit(buyer, 6));
          if (empties && [250, 480].includes(++answered)) await shop.emptyRedis();
        }
        return results;
      });
      expect(outcomes(lanes.flat())).toEqual({ DONE: expected, INSUFFICIENT_BALANCE: 1000 - expected });
      expect(await shop.money.balance(buyer)).toBe(4);
      expect(await shop.money.problems()).toEqual([]);
    },
  );
});

describe('a wallet under faults', () => {
  it('takes a debit after a credit, though Redis has gone back to an older state', async () => {
    const other = await shop.addNode();
    const buyer = await funded(5);
    await other.money.debit(buyer, 5);
    await expect.poll(() => shop.redis.hget(gateKey(buyer), 'free')).toBe('{"balance":0}');
    const empty = await shop.redis.hgetall(gateKey(buyer));
    await shop.money.credit(buyer, 7);
    await shop.redis.hset(gateKey(buyer), empty);
    expect(await other.money.debit(buyer, 7)).toEqual({ balance: 0 });
  });

  it('charges once for a debit that emptied it and is repeated, before and after Redis is emptied', async () => {
    const buyer = await funded(5);
    for (let round = 0; round < 2; round++)
      expect(await shop.money.debit(buyer, 5, { key: 'all' })).toEqual({ balance: 0 });
    await shop.emptyRedis();
    expect(await (await shop.addNode()).money.debit(buyer, 5, { key: 'all' })).toEqual({ balance: 0 });
  });

  it.runIf(canProxyRedis)('keeps doomed debits off its lock, and works on with Redis down', async () => {
    const node = await shop.addNode({ proxied: true });
    const buyer = await newBuyer();
    await node.money.credit(buyer, 5);
    node.postgres.forgetSent();
    expect(outcomes(await times(20, () => node.money.debit(buyer, 6)))).toEqual({ INSUFFICIENT_BALANCE: 20 });
    expect(node.postgres.timesSent('deadline_ms":')).toBe(0);
    node.redis.down();
    expect(await node.money.debit(buyer, 5)).toEqual({ balance: 0 });
  });

  it('says OUTCOME_UNKNOWN only if the commit was sent, and then charges once', async () => {
    const node = await shop.addNode({ proxied: true });
    const buyer = await funded(10);
    node.postgres.loseReply('"currency":"USD"');
    expect((await node.money.credit(buyer, 3, { key: 'lost' })).code).toBe('UNAVAILABLE');
    expect(await shop.money.balance(buyer)).toBe(10);
    node.postgres.loseReply('deadline_ms":');
    expect(await node.money.debit(buyer, 3, { key: 'lost' })).toEqual({
      code: 'OUTCOME_UNKNOWN',
      retryAfterMs: expect.any(Number),
    });
    expect(await node.money.debit(buyer, 3, { key: 'lost' })).toEqual({ balance: 7 });
  });
});

describe('a batch of changes to wallets', () => {
  it('refuses only what does not fit, and counts a key once', async () => {
    const buyer = await funded(500);
    // Each of the first 60 keys comes twice, and the large amounts stand in the way of the small.
    const amounts = Array.from({ length: 120 }, (_, n) => (n % 2 ? 1 + (n % 3) : 40 + (n % 60)));
    const results = await times(120, (n) => shop.money.debit(buyer, amounts[n], { key: `key-${n % 60}` }));
    const balance = await shop.money.balance(buyer);
    const codes = results.map((result) => result.code ?? 'DONE');
    expect(Object.keys(countBy(codes)).sort()).toEqual(['DONE', 'INSUFFICIENT_BALANCE']);
    expect(codes.slice(0, 60)).toEqual(codes.slice(60));
    const taken = amounts.slice(0, 60).filter((_, n) => codes[n] === 'DONE');
    expect(balance).toBe(taken.reduce((left, amount) => left - amount, 500));
    expect(amounts.filter((amount, n) => codes[n] !== 'DONE' && amount <= balance)).toEqual([]);
    expect(await shop.money.problems()).toEqual([]);
  });

  /** Locks a buyer's wallet, and gives what unlocks it. */
  async function lockWallet({ id }) {
    const client = new pg.Client(shop.databaseUrl);
    await client.connect();
    await client.query('BEGIN');
    await client.query('SELECT FROM wallets WHERE buyer_id = $1 FOR UPDATE', [id]);
    return () => client.end();
  }
  const waitingForLocks = () =>
    shop.sql("SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'");

  it('counts a key once that another node used while it waited for the lock', async () => {
    const nodes = await times(2, () => shop.addNode());
    const buyer = await funded(10);
    const unlock = await lockWallet(buyer);
    const replies = Promise.all(nodes.map((node) => node.money.debit(buyer, 4, { key: 'same' })));
    await expect.poll(waitingForLocks).toHaveLength(2);
    await unlock();
    expect(await replies).toEqual([{ balance: 6 }, { balance: 6 }]);
  });

  it('locks wallets in the order of their buyers, whichever it was asked about first', async () => {
    const node = await shop.addNode({ proxied: true });
    const [first, last] = await times(2, (n) => funded(10, { id: `in-order-${n}` }));
    const stalled = node.postgres.holdRequest('deadline_ms":');
    const ahead = node.money.credit(first, 1);
    const { release } = await stalled;
    const unlock = await lockWallet(last);
    const credits = [];
    for (const buyer of [last, first]) {
      credits.push(node.money.credit(buyer, 1));
      await node.money.balance(buyer);
    }
    await Promise.all([release(), ahead]);
    await expect.poll(waitingForLocks).toHaveLength(1);
    const isFree = 'SELECT FROM wallets WHERE buyer_id = $1 FOR UPDATE SKIP LOCKED';
    expect(await shop.sql(isFree, [first.id])).toEqual([]);
    await unlock();
    expect(await Promise.all(credits)).toEqual([{ balance: 11 }, { balance: 12 }]);
  });

  it('is not posted once its deadline has passed, though it was sent in time', async () => {
    const node = await shop.addNode({ proxied: true });
    const buyer = await funded(10);
    const unlock = await lockWallet(buyer);
    const stalled = node.postgres.holdRequest('deadline_ms":');
    const reply = node.money.debit(buyer, 4);
    const { release } = await stalled;
    const deadlineMs = Date.now() + 4000;
    await shop.reach(deadlineMs - 2000);
    const answered = release();
    await shop.reach(deadlineMs + 50);
    await Promise.all([unlock(), answered]);
    expect((await reply).code).toMatch(/UNAVAILABLE|OUTCOME_UNKNOWN/);
    expect(await shop.money.balance(buyer)).toBe(10);
  });

  it("does not bring an erased buyer's id back with a repeated credit", async () => {
    const buyer = await newBuyer();
    await shop.money.credit(buyer, 5, { key: 'once' });
    await shop.money.debit(buyer, 5);
    await shop.node.admin(`mutation { eraseBuyer(buyerId: "${buyer.id}") { alias } }`);
    expect(await shop.money.credit(buyer, 5, { key: 'once' })).toEqual({ balance: 0 });
    expect(await shop.sql('SELECT FROM wallets WHERE buyer_id = $1', [buyer.id])).toEqual([]);
  });
});

describe('a PAY_FROM_WALLET sale', () => {
  it('makes the order and the debit together or not at all, and replies with what is stored', async () => {
    const sale = await shop.createSale({ ...FROM_WALLET, stock: 1, price: 6 });
    const buyer = await funded(5, await shop.node.enter(sale));
    expect(outcomeOf(await shop.node.purchase(buyer))).toBe('INSUFFICIENT_BALANCE');
    await funded(1, buyer);
    const { purchase: order } = await shop.node.ask(
      PURCHASE.replace('... on Order {', `... on Order { ${FULL_ORDER}`),
      { input: buyer.input },
      buyer.jwt,
    );
    expect(order).toMatchObject({
      status: 'PAID',
      payBy: null,
      paidFromWallet: true,
      history: [{ event: 'ORDER_CREATED' }, { event: 'ORDER_PAID' }],
    });
    expect(order).toMatchObject(await shop.money.order(order));
    expect((await shop.node.purchase(buyer)).id).toBe(order.id);
    expect(stateOf(await shop.money.pay(buyer, order))).toBe('PAID');

    const late = await funded(6, await shop.node.enter(sale));
    expect(outcomeOf(await shop.node.purchase(late))).toBe('SOLD_OUT');
    expect([await shop.money.balance(buyer), await shop.money.balance(late)]).toEqual([0, 6]);
    expect(await shop.money.problems(sale)).toEqual([]);
  });

  it('gives the last unit to a buyer with money while one with none keeps claiming it', async () => {
    const sale = await shop.createSale({ ...FROM_WALLET, stock: 1 });
    const [broke, rich] = await times(2, () => shop.node.enter(sale));
    await funded(500, rich);
    let isOver = false;
    const hammering = times(10, async () => {
      for (let i = 0; i < 90 && !isOver; i++)
        expect(outcomeOf(await shop.node.purchase(broke))).toMatch(/INSUFFICIENT_BALANCE|SOLD_OUT/);
    });
    expect(outcomeOf(await shop.node.purchase(broke))).toBe('INSUFFICIENT_BALANCE');
    expect(outcomeOf(await shop.node.purchase(rich))).toBe('ORDER');
    isOver = true;
    await hammering;
  });

  it('says INSUFFICIENT_BALANCE on a node that last saw the wallet full', async () => {
    const other = await shop.addNode();
    const sale = await shop.createSale(FROM_WALLET);
    const buyer = await funded(500, await shop.node.enter(sale));
    await other.money.debit(buyer, 500);
    await expect
      .poll(() => shop.redis.hkeys(gateKey(buyer)))
      .not.toContainEqual(expect.stringContaining('claim'));
    await shop.emptyRedis();
    expect(outcomeOf(await shop.node.purchase(buyer))).toBe('INSUFFICIENT_BALANCE');
  });

  it('gives away a free item to a buyer who has never had a wallet', async () => {
    const sale = await shop.createSale({ ...FROM_WALLET, price: 0 });
    const order = await shop.node.purchase(await shop.node.enter(sale));
    expect([order.status, stateOf(await shop.money.refund(order))]).toEqual(['PAID', 'REFUNDED']);
    expect(await shop.money.problems(sale)).toEqual([]);
  });

  it.each([
    ['JPY', 1999],
    ['KWD', 12_345],
    ['IDR', 2 ** 31 + 1],
    ['USD', 3_002_399_751_580_329],
  ])('is exact in %s at a price of %i', async (currency, price) => {
    const sale = await shop.createSale({ ...FROM_WALLET, currency, price, limitPerBuyer: 3 });
    const buyer = await shop.node.enter(sale);
    const total = Number(3n * BigInt(price));
    await shop.money.credit(buyer, total + 1, { currency });
    const line = (quantity) => ({ lines: [{ itemId: sale.items[0].id, quantity }] });
    const order = await shop.node.purchase(buyer, line(3));
    expect([order.total, await shop.money.balance(buyer, currency)]).toEqual([total, 1]);
    expect((await shop.money.refund(order, line(1))).refunds).toMatchObject([{ amount: price }]);
    expect(await shop.money.balance(buyer, currency)).toBe(price + 1);
    expect(await shop.money.problems(sale)).toEqual([]);
  });
});
