import { describe, expect, it } from 'vitest';
import { countBy, errorOf, newBuyer, outcomeOf, times } from '../support/api.ts';
import { inMs, UPDATE_SALE, useShop } from '../support/shop.ts';

const shop = useShop({ FLASHGATE_RATE_LIMIT: '1000' });

/** Found in the commit's parameters, and in nothing else that a node sends. */
const COMMIT = 'deadline_ms":';
const CLAIM = ':gate\r\n$42\r\nclaim:';

const gateKey = (sale) => `${shop.keyPrefix}{${sale.id}}:gate`;
const claimsOn = async (sale) =>
  (await shop.redis.hkeys(gateKey(sale))).filter((field) => field.startsWith('claim:'));
const eventuallyBuys = (node, buyer, timeout) =>
  expect.poll(async () => outcomeOf(await node.purchase(buyer)), { timeout }).toBe('ORDER');

async function setUp(input, nodeOptions) {
  const node = await shop.addNode({ proxied: true, ...nodeOptions });
  const sale = await shop.createSale(input);
  return { node, sale, buyer: await node.enter(sale) };
}

describe('a no is true', () => {
  it('makes no order from a claim that met Postgres down, once Postgres returns', async () => {
    const { node, sale, buyer } = await setUp({ stock: 1 });
    await node.purchase(buyer, { token: 'only to load the sale' });
    const claim = node.redis.holdRequest(CLAIM);
    const reply = node.purchase(buyer);
    const { release } = await claim;
    node.postgres.down();
    await expect.poll(async () => (await fetch(new URL('/readyz', node.url))).status).toBe(503);
    await release();
    expect(await reply).toEqual({ code: 'UNAVAILABLE', retryAfterMs: expect.any(Number) });

    node.postgres.up();
    const next = await shop.node.enter(sale);
    await eventuallyBuys(node, next);
    expect(await shop.sql('SELECT buyer_id FROM orders WHERE sale_id = $1', [sale.id])).toEqual([
      { buyer_id: next.id },
    ]);
  });

  it('refuses an attempt that wakes after its deadline, when its retry was refused', async () => {
    const { node, sale, buyer } = await setUp();
    const commit = node.postgres.holdRequest(COMMIT);
    const first = node.purchase(buyer);
    const { release } = await commit;
    await shop.reach(inMs(4000));
    expect(outcomeOf(await shop.node.purchase(buyer, { token: 'lost' }))).toBe('INVALID_TOKEN');
    await release();
    expect(outcomeOf(await first)).toMatch(/UNAVAILABLE|OUTCOME_UNKNOWN/);
    expect(await shop.orderIds(sale)).toEqual([]);
  });

  it('commits nothing after a pause is acknowledged, even from a node that has not heard', async () => {
    const { node, sale, buyer } = await setUp();
    const commit = node.postgres.holdRequest(COMMIT);
    const reply = node.purchase(buyer);
    const { release } = await commit;
    await shop.steer('pauseSale', sale);
    await release();
    expect(outcomeOf(await reply)).toBe('NOT_OPEN');
    expect(await shop.orderIds(sale)).toEqual([]);
  });

  it('gives UNAVAILABLE errors, with no detail, on fields that return no Refusal', async () => {
    const { node, sale, buyer } = await setUp();
    node.postgres.down();
    const replies = [
      await node.send('{ myOrders { nodes { id } } }', {}, buyer.jwt),
      await node.send(`{ sale(id: "${crypto.randomUUID()}") { id } }`),
      await node.sendAsAdmin(UPDATE_SALE, { id: sale.id, input: { title: 'New' } }),
    ];
    for (const reply of replies) {
      expect(errorOf(reply)).toEqual({
        code: 'UNAVAILABLE',
        message: expect.stringMatching(/^The server is overloaded/),
        retryAfterMs: expect.any(Number),
      });
    }
  });
});

describe('retries are safe', () => {
  it('says OUTCOME_UNKNOWN when the reply to a commit is lost, and the repeat finds the order', async () => {
    const { node, sale, buyer } = await setUp();
    const lost = node.postgres.loseReply(COMMIT);
    expect(await node.purchase(buyer)).toEqual({ code: 'OUTCOME_UNKNOWN', retryAfterMs: expect.any(Number) });
    await lost;
    await eventuallyBuys(shop.node, buyer);
    expect(await shop.orderIds(sale)).toHaveLength(1);
  });

  it('makes one claim when Redis ran it, the reply was lost, and ioredis sent it again', async () => {
    const { node, sale, buyer } = await setUp({ stock: 1 });
    const lost = node.redis.loseReply(CLAIM);
    const commit = node.postgres.holdRequest(COMMIT);
    const reply = node.purchase(buyer);
    await lost;
    const { release } = await commit;
    expect(node.redis.timesSent(`{${sale.id}}${CLAIM}`)).toBe(2);
    expect(await claimsOn(sale)).toHaveLength(1);
    await release();
    expect(outcomeOf(await reply)).toBe('ORDER');
    await expect.poll(() => claimsOn(sale), { timeout: 3000 }).toEqual([]);
  });

  it('returns the order on a node that knew "sold out" and heard no news of the unit that it was won with', async () => {
    const { node: deaf, sale, buyer } = await setUp({ stock: 0 });
    const loser = await deaf.enter(sale);
    // With no Redis it hears nothing.
    deaf.redis.down();
    expect(outcomeOf(await deaf.purchase(loser))).toBe('SOLD_OUT');
    const addedAtMs = Date.now();
    await shop.adjustStock(sale.items[0], 1);
    const order = await shop.node.purchase(buyer);
    expect(Date.parse(order.createdAt) - addedAtMs).toBeGreaterThanOrEqual(250);
    expect(await deaf.purchase(buyer)).toEqual(order);
  });
});

describe('a draft that has just been published', () => {
  it('gives the same order on a node that still has it cached as missing', async () => {
    const sale = await shop.createSale();
    const buyer = await shop.node.enter(sale);
    const order = await shop.node.purchase(buyer);
    const node = await shop.addNode();
    const missing = () => JSON.stringify({ value: null, expiresAtMs: Date.now() + 1400 });
    const key = `${shop.keyPrefix}{reads}:sale:${sale.id}`;
    await expect
      .poll(
        async () =>
          (await shop.redis.set(key, missing(), 'PX', 1400)) && node.ask(`{ sale(id: "${sale.id}") { id } }`),
      )
      .toEqual({ sale: null });
    expect(await node.purchase(buyer)).toEqual(order);
  });
});

describe('no stranded stock', () => {
  it('sells the last units within 10 s of a process being killed between claim and commit', async () => {
    const { node, sale, buyer } = await setUp({ stock: 3, limitPerBuyer: 2 }, { ownProcess: true });
    const acknowledged = await node.purchase(await node.enter(sale));
    const commit = node.postgres.holdRequest(COMMIT);
    node.purchase(buyer, { lines: [{ itemId: sale.items[0].id, quantity: 2 }] }).catch(() => {});
    const { cut } = await commit;
    await node.kill('SIGKILL');
    cut();

    const others = await times(2, () => shop.node.enter(sale));
    expect(await claimsOn(sale)).toHaveLength(1);
    expect(outcomeOf(await shop.node.purchase(others[0]))).toBe('UNAVAILABLE');
    await times(2, (index) => eventuallyBuys(shop.node, others[index], 8500));
    const orders = [acknowledged, ...(await times(2, (index) => shop.node.purchase(others[index])))];
    expect(
      await shop.check(
        sale,
        orders.map((order) => order.id),
      ),
    ).toEqual([]);
    expect(await shop.remaining(sale)).toEqual([0]);
  });

  it("sells again within 5 s of a process freezing while it holds the sale's lock", async () => {
    const { node, sale } = await setUp({}, { ownProcess: true });
    const buyer = await shop.node.enter(sale);
    const write = node.postgres.holdRequest('Frozen title');
    // The others queue for the lock, and must not each get to sit on it in turn.
    for (let i = 0; i < 5; i++)
      node.sendAsAdmin(UPDATE_SALE, { id: sale.id, input: { title: 'Frozen title' } }).catch(() => {});
    await write;
    await shop.reach(inMs(300));
    node.process.kill('SIGSTOP');
    await expect(shop.sql('SELECT FROM sales WHERE id = $1 FOR UPDATE NOWAIT', [sale.id])).rejects.toThrow(
      /lock/,
    );
    await eventuallyBuys(shop.node, buyer, 5000);
  });

  it('sells a unit that was added while another node was about to write "none free"', async () => {
    const { node, sale, buyer } = await setUp({ stock: 1 });
    // The first call to the gate that carries the version after the order is the one that settles.
    const settle = node.redis.holdRequest(`claim:\r\n$1\r\n2\r\n`);
    expect(outcomeOf(await node.purchase(buyer))).toBe('ORDER');
    const { release } = await settle;
    await shop.adjustStock(sale.items[0], 3);
    expect(outcomeOf(await shop.node.purchase(await shop.node.enter(sale)))).toBe('ORDER');
    await release();
    const results = await times(2, async () => shop.node.purchase(await shop.node.enter(sale)));
    expect(countBy(results.map(outcomeOf))).toEqual({ ORDER: 2 });
  });

  it('neither strands nor oversells when Redis goes back to an older state', async () => {
    const sale = await shop.createSale({ stock: 2 });
    const buy = async () => outcomeOf(await shop.node.purchase(await shop.node.enter(sale)));
    const rewindLater = async () => {
      await expect.poll(() => claimsOn(sale)).toEqual([]);
      const state = await shop.redis.hgetall(gateKey(sale));
      return () => shop.redis.hset(gateKey(sale), state);
    };
    await buy();
    const rewindToOneFree = await rewindLater();
    await buy();
    const rewindToNoneFree = await rewindLater();
    await rewindToOneFree();
    expect(await buy()).toBe('ALL_HELD');
    await shop.adjustStock(sale.items[0], 1);
    await rewindToNoneFree();
    expect([await buy(), await buy()]).toEqual(['ORDER', 'ALL_HELD']);
  });
});

describe('no head start', () => {
  it('makes no secret and no token on a node whose timer fires for a start that was postponed', async () => {
    const node = await shop.addNode({ proxied: true });
    const sale = await shop.createSale({ startsAt: inMs(600_000) });
    const buyer = await newBuyer();
    const opening = node.postgres.holdRequest('SET secret');
    const access = node.watch(
      `subscription { purchaseAccess(saleId: "${sale.id}") { state token } }`,
      {},
      buyer.jwt,
    );
    await expect.poll(access.last).toEqual({ state: 'WAITING_FOR_START', token: null });
    await shop.updateSale(sale, { startsAt: inMs(200) });
    // Behind the API's back, so that no node is told, and too late for this one to read.
    const { release } = await opening;
    await shop.sql('UPDATE sales SET starts_at = $2 WHERE id = $1', [sale.id, inMs(600_000)]);
    await release();
    expect(await node.access(buyer, sale)).toMatchObject({ state: 'WAITING_FOR_START', token: null });
    expect(access.events).toHaveLength(1);
    expect(await shop.sql('SELECT secret FROM sales WHERE id = $1', [sale.id])).toEqual([{ secret: null }]);
  });

  it('has Postgres itself refuse a secret before the start', async () => {
    const sale = await shop.createSale({ startsAt: inMs(600_000) });
    await expect(shop.sql("UPDATE sales SET secret = 'early' WHERE id = $1", [sale.id])).rejects.toThrow(
      /no_head_start/,
    );
  });
});

describe('an edit just before the opening', () => {
  it('is never sold at the old price by a node that missed it', async () => {
    const { node, sale, buyer } = await setUp({ price: 500 });
    const commit = node.postgres.holdRequest(COMMIT);
    const reply = node.purchase(buyer);
    const { release } = await commit;
    await shop.sql('UPDATE sale_items SET price = 700 WHERE sale_id = $1', [sale.id]);
    await shop.sql('UPDATE sales SET terms_version = terms_version + 1 WHERE id = $1', [sale.id]);
    await release();
    expect(outcomeOf(await reply)).toBe('UNAVAILABLE');
    await expect.poll(async () => (await node.purchase(buyer)).total).toBe(700);
  });
});
