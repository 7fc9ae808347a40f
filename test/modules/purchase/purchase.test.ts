import { describe, expect, it } from 'vitest';
import { countBy, errorOf, newBuyer, ORDER, outcomeOf, PURCHASE, REFUSAL, times } from '../../support/api.ts';
import { canProxyRedis, inMs, useShop } from '../../support/shop.ts';

const shop = useShop({ FLASHGATE_RATE_LIMIT: '1000' });

const line = (sale, index, quantity = 1) => ({ itemId: sale.items[index].id, quantity });

describe('a purchase', () => {
  it('commits an order of several lines, and replies with what is stored', async () => {
    const sale = await shop.createSale({
      stock: [5, 5],
      price: 3_000_000_000,
      limitPerBuyer: 3,
      holdSeconds: 60,
    });
    const buyer = await shop.node.enter(sale, '买家 "one" \\ 🛒');
    const order = await shop.node.purchase(buyer, {
      lines: [line(sale, 1, 2), line(sale, 0)],
      idempotencyKey: `'); --{"}`,
    });
    expect(order).toMatchObject({
      status: 'HELD',
      version: 1,
      buyerId: buyer.id,
      total: 9_000_000_000,
      currency: 'USD',
    });
    expect(order.lines).toEqual([
      { ...line(sale, 1, 2), sku: 'SKU-1', unitPrice: 3_000_000_000 },
      { ...line(sale, 0), sku: 'SKU-0', unitPrice: 3_000_000_000 },
    ]);
    expect(Date.parse(order.payBy) - Date.parse(order.createdAt)).toBe(60_000);
    expect(await shop.node.admin(`query ($id: ID!) { order(id: $id) { ${ORDER} } }`, order)).toEqual({
      order,
    });
    expect(await shop.remaining(sale)).toEqual([4, 3]);
  });

  it('takes all lines or none', async () => {
    const sale = await shop.createSale({ stock: [5, 1], limitPerBuyer: 9 });
    const buyer = await shop.node.enter(sale);
    expect(await shop.node.purchase(buyer, { lines: [line(sale, 0, 2), line(sale, 1, 2)] })).toMatchObject({
      code: 'SOLD_OUT',
    });
    expect(await shop.remaining(sale)).toEqual([5, 1]);
    expect(outcomeOf(await shop.node.purchase(buyer))).toBe('ORDER');
  });

  it('is NOT_OPEN before the start, during a pause and after the end', async () => {
    const early = await shop.createSale({ startsAt: inMs(60_000) });
    const waiting = await shop.node.purchase(await shop.node.enter(early), { token: 'guess' });
    expect(waiting.code).toBe('NOT_OPEN');
    expect(waiting.retryAfterMs).toBeGreaterThan(30_000);

    const sale = await shop.createSale({ limitPerBuyer: 5 });
    const buyer = await shop.node.enter(sale);
    await shop.steer('pauseSale', sale);
    expect(outcomeOf(await shop.node.purchase(buyer))).toBe('NOT_OPEN');
    await shop.steer('resumeSale', sale);
    expect(outcomeOf(await shop.node.purchase(buyer))).toBe('ORDER');
    await shop.steer('endSale', sale);
    expect(outcomeOf(await shop.node.purchase(buyer, { idempotencyKey: 'second' }))).toBe('NOT_OPEN');
  });
});

describe('one buyer firing 50 purchases at once', () => {
  it('gets the limit and burns no stock, with different keys on two nodes', async () => {
    const nodes = [shop.node, await shop.addNode()];
    const sale = await shop.createSale({ stock: 10, limitPerBuyer: 3 });
    const buyer = await shop.node.enter(sale);
    const results = await times(50, (index) =>
      nodes[index % 2].purchase(buyer, { idempotencyKey: `key-${index}` }),
    );
    expect(countBy(results.map(outcomeOf))).toEqual({ ORDER: 3, LIMIT_REACHED: 47 });
    const others = await times(7, async () => shop.node.purchase(await shop.node.enter(sale)));
    expect(countBy(others.map(outcomeOf))).toEqual({ ORDER: 7 });
  });

  it('gets the limit and burns no stock, aliased in one request', async () => {
    const sale = await shop.createSale({ stock: 10, limitPerBuyer: 2 });
    const field = (index) =>
      `p${index}: purchase(input: { saleId: $sale, token: $token, lines: $lines, idempotencyKey: "k${index}" }) { __typename ${REFUSAL} }`;
    const query = `mutation ($sale: ID!, $token: String!, $lines: [LineInput!]!) { ${Array.from({ length: 50 }, (_, index) => field(index)).join(' ')} }`;
    // The first runs in Apollo and the second compiled.
    for (const left of [8, 6]) {
      const { jwt, input } = await shop.node.enter(sale);
      const data = await shop.node.ask(query, { sale: sale.id, token: input.token, lines: input.lines }, jwt);
      expect(countBy(Object.values(data).map(outcomeOf))).toEqual({ ORDER: 2, LIMIT_REACHED: 48 });
      expect(await shop.remaining(sale)).toEqual([left]);
    }
  });
});

describe('a repeated purchase', () => {
  it('returns the same order after the sale sells out, Redis is emptied, the token expires and the sale ends', async () => {
    const node = await shop.addNode({ env: { FLASHGATE_TOKEN_SECONDS: '2' } });
    const sale = await shop.createSale({ stock: 1 });
    const buyer = await node.enter(sale);
    const tokenExpiry = inMs(2000);
    const order = await node.purchase(buyer);
    expect(outcomeOf(order)).toBe('ORDER');
    expect(await shop.node.purchase(buyer)).toEqual(order);
    await shop.emptyRedis();
    expect(await node.purchase(buyer)).toEqual(order);
    await shop.reach(tokenExpiry);
    expect(outcomeOf(await node.purchase(buyer, { idempotencyKey: 'other' }))).toBe('INVALID_TOKEN');
    expect(await node.purchase(buyer)).toEqual(order);
    await shop.steer('endSale', sale);
    expect(await shop.node.purchase(buyer)).toEqual(order);
  });

  it('makes one order when sent twice at once to two nodes, and both replies give it', async () => {
    const other = await shop.addNode();
    for (let round = 0; round < 15; round++) {
      const sale = await shop.createSale({ stock: 1 + (round % 2) });
      const buyer = await shop.node.enter(sale);
      const [first, second] = await Promise.all([shop.node.purchase(buyer), other.purchase(buyer)]);
      expect(second).toEqual(first);
      expect(await shop.orderIds(sale)).toEqual([first.id]);
    }
  });

  it('is KEY_REUSED with other lines, but not with the same lines in another order', async () => {
    const sale = await shop.createSale({ stock: [5, 5], limitPerBuyer: 9 });
    const buyer = await shop.node.enter(sale);
    const order = await shop.node.purchase(buyer, { lines: [line(sale, 0), line(sale, 1)] });
    expect(await shop.node.purchase(buyer, { lines: [line(sale, 1), line(sale, 0)] })).toEqual(order);
    for (const lines of [[line(sale, 0)], [line(sale, 0), line(sale, 1, 2)]]) {
      expect(outcomeOf(await shop.node.purchase(buyer, { lines }))).toBe('KEY_REUSED');
    }
  });
});

describe('bad input to a purchase', () => {
  it('gets an error that names the field, changes nothing, and leaves its batch alone', async () => {
    const sale = await shop.createSale({ stock: 100, price: 2 ** 52, limitPerBuyer: 5 });
    const elsewhere = await shop.createSale();
    const cases = [
      ['input.lines[0].quantity', { lines: [line(sale, 0, 0)] }],
      ['input.lines[0].quantity', { lines: [line(sale, 0, -1)] }],
      ['input.lines[0].quantity', { lines: [line(sale, 0, 1.5)] }],
      ['input.lines', { lines: [] }],
      ['input.lines[1].itemId', { lines: [line(sale, 0), line(sale, 0)] }],
      ['input.lines[0].itemId', { lines: [line(elsewhere, 0)] }],
      ['input.lines[0].itemId', { lines: [{ itemId: '__proto__' }] }],
      ['input.lines', { lines: [line(sale, 0, 2)] }],
      ['input.idempotencyKey', { idempotencyKey: 'k'.repeat(10_000) }],
      ['input.idempotencyKey', { idempotencyKey: '' }],
      ['input.idempotencyKey', { idempotencyKey: 'a\0b' }],
      ['input.idempotencyKey', { idempotencyKey: 'half \ud83d' }],
      ['input.answer', { answer: '\0' }],
      ['input.token', { token: 't'.repeat(10_000) }],
    ];
    const buyers = await times(2 * cases.length, () => shop.node.enter(sale));
    await times(cases.length, async (index) => {
      const [field, input] = cases[index];
      const [bad, good] = buyers.slice(2 * index);
      const [reply, order] = await Promise.all([
        shop.node.send(PURCHASE, { input: { ...bad.input, ...input } }, bad.jwt),
        shop.node.purchase(good),
      ]);
      expect(errorOf(reply)).toMatchObject({
        code: 'BAD_USER_INPUT',
        message: expect.stringContaining(field),
      });
      expect(outcomeOf(order)).toBe('ORDER');
    });
    expect(await shop.remaining(sale)).toEqual([100 - cases.length]);
  });

  it('is NOT_FOUND for an unknown sale', async () => {
    const { jwt } = await newBuyer();
    for (const saleId of ['nonsense', crypto.randomUUID()]) {
      const input = { saleId, token: '', lines: [{ itemId: '1' }], idempotencyKey: 'k' };
      expect(errorOf(await shop.node.send(PURCHASE, { input }, jwt))).toMatchObject({
        code: 'NOT_FOUND',
        field: 'input.saleId',
      });
    }
  });
});

describe('once sold out', () => {
  it.runIf(canProxyRedis)('refuses a crowd without a call to Redis or Postgres for each', async () => {
    const node = await shop.addNode({ proxied: true });
    const sale = await shop.createSale({ stock: 1 });
    const [winner, ...losers] = await times(201, () => node.enter(sale));
    await node.purchase(winner);
    // The last call that the order causes drops its claim.
    await expect.poll(() => shop.redis.hkeys(`${shop.keyPrefix}{${sale.id}}:gate`)).toHaveLength(2);
    node.redis.forgetSent();
    const results = await times(losers.length, (index) => node.purchase(losers[index]));
    expect(countBy(results.map(outcomeOf))).toEqual({ ALL_HELD: 200 });
    // One mark for each script that a purchase can call.
    expect(['{rate}:recent', ':wrong', 'claim:'].map((text) => node.redis.timesSent(text))).toEqual([
      0, 0, 0,
    ]);
    expect(losers.filter(({ id }) => node.postgres.timesSent(id))).toEqual([]);
    expect(node.postgres.timesSent(winner.id)).toBe(1);
  });
});
