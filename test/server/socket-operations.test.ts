import { describe, expect, it, onTestFinished } from 'vitest';
import {
  ACCESS,
  ADMIN_TOKEN,
  countBy,
  errorOf,
  newBuyer,
  outcomeOf,
  PURCHASE,
  times,
} from '../support/api.ts';
import { heldOrder } from '../support/money.ts';
import { useShop } from '../support/shop.ts';

const shop = useShop();

const PAY = 'mutation ($id: ID!) { payOrder(orderId: $id) { ... on Order { status } } }';
const purchaseOn = async (socket, { input }) => (await socket.send(PURCHASE, { input })).data.purchase;

describe('queries and mutations on a socket', () => {
  it('take a buyer from token to paid, and a repeat over HTTP finds the same order', async () => {
    const [sale, buyer] = [await shop.createSale(), await newBuyer()];
    await shop.money.credit(buyer, 500);
    const socket = shop.node.connect(buyer.jwt);
    const feed = socket.watch(`subscription ${ACCESS}`, { id: sale.id });
    await expect.poll(feed.last).toBeDefined();
    const lines = [{ itemId: sale.items[0].id }];
    const input = { saleId: sale.id, token: feed.last().token, lines, idempotencyKey: 'k' };
    const order = await purchaseOn(socket, { input });
    expect(await shop.node.purchase(buyer, input)).toEqual(order);
    expect(await socket.send(PAY, { id: order.id })).toEqual({ data: { payOrder: { status: 'PAID' } } });
    expect(await shop.check(sale, [order.id])).toEqual([]);
  });

  it('fail exactly as they do over HTTP', async () => {
    const { sale, order } = await heldOrder(shop);
    const { jwt } = await newBuyer();
    const input = { saleId: sale.id, token: '', lines: [{ itemId: 'x', quantity: 0 }], idempotencyKey: 'k' };
    const codes = [];
    for (const [query, variables, bearer] of [
      [`mutation { endSale(saleId: "${sale.id}") { id } }`, {}, jwt],
      ['{ myOrders { nextCursor } }', {}, 'junk'],
      [PAY, { id: order.id }, jwt],
      [PAY, {}, jwt],
      [PURCHASE, { input }, jwt],
      [`{ ${'serverTime '.repeat(21)}}`, {}],
      ['{ serverTime }', { junk: Array(1001).fill(0) }],
      ['{', {}],
    ]) {
      const overHttp = errorOf(await shop.node.send(query, variables, bearer));
      expect(errorOf(await shop.node.connect(bearer).send(query, variables))).toEqual(overHttp);
      codes.push(overHttp.code);
    }
    expect(codes).toEqual([
      'FORBIDDEN',
      'UNAUTHENTICATED',
      'NOT_FOUND',
      'BAD_USER_INPUT',
      'BAD_USER_INPUT',
      'GRAPHQL_VALIDATION_FAILED',
      'BAD_USER_INPUT',
      'GRAPHQL_PARSE_FAILED',
    ]);
  });

  it('hide an unexpected error', async () => {
    const node = await shop.addNode({ env: { FLASHGATE_LOG_LEVEL: 'silent' } });
    await shop.sql('ALTER TABLE webhook_endpoints RENAME TO hidden');
    onTestFinished(() => shop.sql('ALTER TABLE hidden RENAME TO webhook_endpoints'));
    expect(errorOf(await node.connect(ADMIN_TOKEN).send('{ webhookEndpoints { id } }'))).toEqual({
      code: 'INTERNAL_SERVER_ERROR',
      message: 'Internal server error.',
    });
  });

  it("share the buyer's rate limit with HTTP, and are not counted as subscriptions", async () => {
    const buyer = await shop.node.enter(await shop.createSale());
    const socket = shop.node.connect(buyer.jwt);
    const calls = await times(60, (n) =>
      n < 45
        ? socket.send('{ myOrders { nextCursor } }')
        : shop.node.send(`{ n${n}: myOrders { nextCursor } }`, {}, buyer.jwt),
    );
    expect(countBy(calls.map((reply) => reply.errors?.[0].extensions.code ?? 'OK'))).toEqual({
      OK: 30,
      RATE_LIMITED: 30,
    });
  });

  it('are refused at a shut entrance although the socket is open, except to pay', async () => {
    const { sale, buyer, order } = await heldOrder(shop);
    await shop.money.credit(buyer, 500);
    const latecomer = await shop.node.enter(sale);
    const [ofPayer, ofLatecomer] = [buyer, latecomer].map(({ jwt }) =>
      shop.node.connect(jwt, { lazy: false }),
    );
    for (const socket of [ofPayer, ofLatecomer]) await socket.send('{ serverTime }');
    await shop.node.admin('mutation { setEntrance(percent: 0) { entrancePercent } }');
    onTestFinished(() => shop.node.admin('mutation { setEntrance(percent: 100) { entrancePercent } }'));
    expect(errorOf(await ofLatecomer.send(PURCHASE, { input: latecomer.input }))).toMatchObject({
      code: 'UNAVAILABLE',
      retryAfterMs: expect.any(Number),
    });
    expect((await ofPayer.send(PAY, { id: order.id })).data.payOrder.status).toBe('PAID');
    expect(await shop.orderIds(sale)).toEqual([order.id]);
  });

  it('stop working for an API key once it is revoked', async () => {
    const { createApiKey } = await shop.node.admin(
      'mutation { createApiKey(name: "k", scopes: [ORDERS]) { secret } }',
    );
    const socket = shop.node.connect(createApiKey.secret, { lazy: false, onNonLazyError() {} });
    const ask = () => socket.send('{ orders(first: 1) { __typename } }');
    expect(await ask()).toEqual({ data: { orders: { __typename: 'OrderPage' } } });
    await shop.node.admin('mutation { revokeApiKey(name: "k") { revokedAt } }');
    expect((await ask()).errors.code).toBe(4403);
  });

  it('are answered before a stopping node closes their socket', async () => {
    const node = await shop.addNode({ proxied: true });
    const [buyer, idler] = [await node.enter(await shop.createSale()), await newBuyer()];
    const idle = node.watch(`subscription ${ACCESS}`, { id: buyer.input.saleId }, idler.jwt);
    await expect.poll(idle.last).toBeDefined();
    const commit = node.postgres.holdRequest('deadline_ms":');
    const order = purchaseOn(node.connect(buyer.jwt), buyer);
    const { release } = await commit;
    const stopped = node.stop();
    await expect.poll(() => idle.errors?.code).toBe(1001);
    await release();
    expect(outcomeOf(await order)).toBe('ORDER');
    await stopped;
  });
});
