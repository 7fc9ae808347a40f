import { once } from 'node:events';
import { connect } from 'node:net';
import { describe, expect, it, onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import { liveMegabytes, WITH_PROBE } from '../../dist/load/support/nodes.js';
import { SaleClient } from '../../dist/src/client/index.js';
import {
  ACCESS,
  countBy,
  errorOf,
  newBuyer,
  openSocket,
  outcomeOf,
  PURCHASE,
  times,
} from '../support/api.ts';
import { QUIZ } from '../support/crowd.ts';
import { lineUp } from '../support/line.ts';
import { ADDRESS, heldOrder, stateOf } from '../support/money.ts';
import { inMs, useShop } from '../support/shop.ts';

const shop = useShop();

const statusOf = async (node) =>
  (await node.admin('{ status { sockets inFlight entrancePercent turnedAway overloaded } }')).status;
const setEntrance = (args) => shop.node.admin(`mutation { setEntrance(${args}) { entrancePercent } }`);
const tryPurchase = (node, buyer) =>
  node.post({ query: PURCHASE, variables: { input: buyer.input } }, buyer.jwt);

async function expectShed(pending) {
  const response = await pending;
  const { code, retryAfterMs } = errorOf(await response.json());
  expect([response.status, code, response.headers.get('retry-after')]).toEqual([
    503,
    'UNAVAILABLE',
    String(Math.ceil(retryAfterMs / 1000)),
  ]);
  return retryAfterMs;
}

describe('overload', () => {
  it('sheds, with jitter, what comes past a full queue, while payments and the admin carry on', async () => {
    const node = await shop.addNode({ proxied: true, env: { FLASHGATE_MAX_IN_FLIGHT: '3' } });
    const payer = await heldOrder(shop);
    const sale = await shop.createSale();
    const buyers = await times(10, () => shop.node.enter(sale));
    const commit = node.postgres.holdRequest('deadline_ms":');
    const accepted = times(3, (index) => node.purchase(buyers[index]));
    const { release } = await commit;
    await expect.poll(() => statusOf(node)).toMatchObject({ inFlight: 3, overloaded: true });

    expect(
      new Set(await times(7, (index) => expectShed(tryPurchase(node, buyers[3 + index])))).size,
    ).toBeGreaterThan(1);
    expect((await openSocket(node)).status).toBe(503);
    await node.money.credit(payer.buyer, 500);
    expect(stateOf(await node.money.pay(payer.buyer, payer.order))).toBe('PAID');
    const disguised = await node.ask(`${PURCHASE} # payOrder`, { input: buyers[3].input }, buyers[3].jwt);
    expect(disguised.purchase.code).toBe('UNAVAILABLE');
    await expectShed(node.post({ query: '{ __typename } # payOrder' }, 'junk'));

    await release();
    expect(countBy((await accepted).map(outcomeOf))).toEqual({ ORDER: 3 });
    expect(await shop.orderIds(sale)).toHaveLength(3);
    expect(outcomeOf(await node.purchase(buyers[3]))).toBe('ORDER');
  });

  it('sheds while the event loop keeps running late, and stops when it does not', async () => {
    const node = await shop.addNode({ env: { FLASHGATE_MAX_LOOP_DELAY_MS: '50' } });
    const statuses = async () => (await node.post({ query: '{ serverTime }' })).status;
    // The node shares this thread, so this stalls every turn of its loop.
    const stall = setInterval(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 120), 1);
    try {
      await expect.poll(statuses).toBe(503);
    } finally {
      clearInterval(stall);
    }
    await expect.poll(statuses).toBe(200);
  });

  it('answers UNAVAILABLE without asking a Postgres that has gone silent, and recovers unaided', async () => {
    const node = await shop.addNode({ proxied: true });
    const buyer = await node.enter(await shop.createSale());
    node.postgres.silence();
    await shop.reach(inMs(5000));
    node.postgres.forgetSent();
    expect(outcomeOf(await node.purchase(buyer))).toBe('UNAVAILABLE');
    // The clock's own probe may be under way, but no statement and no further connection.
    expect([
      node.postgres.timesSent(buyer.input.saleId),
      node.postgres.timesSent('application_name') > 1,
    ]).toEqual([0, false]);
    node.postgres.down();
    node.postgres.up();
    await expect.poll(async () => outcomeOf(await node.purchase(buyer)), { interval: 400 }).toBe('ORDER');
  });
});

describe('the entrance', () => {
  it('shuts by hand on every node, lets the same share in while ajar, and reopens by degrees', async () => {
    onTestFinished(() => setEntrance('percent: 100'));
    const other = await shop.addNode();
    const { sale, buyer, order } = await heldOrder(shop);
    const latecomer = await other.enter(sale);
    const visitors = await times(200, () => newBuyer());
    const admitted = async () =>
      (await times(200, (index) => other.post({ query: '{ serverTime }' }, visitors[index].jwt))).map(
        ({ ok }) => ok,
      );

    await setEntrance('percent: 0');
    await shop.reach(inMs(1000));
    await expectShed(tryPurchase(other, latecomer));
    for (const jwt of [undefined, latecomer.jwt]) {
      const feed = other.watch(`subscription ${ACCESS}`, { id: sale.id }, jwt);
      await expect.poll(() => feed.errors?.code).toBe(1013);
    }
    expect(stateOf(await other.money.pay(buyer, order))).toBe('INSUFFICIENT_BALANCE');
    expect((await other.money.confirm(order)).outcome).toBe('APPLIED');

    await setEntrance('percent: 30');
    await expect.poll(async () => (await statusOf(other)).entrancePercent).toBe(30);
    const share = await admitted();
    expect(share.filter(Boolean).length).toSatisfy((count) => count > 25 && count < 100);
    for (const visitor of visitors)
      Object.assign(visitor, await newBuyer(visitor.id, { claims: { renewed: true } }));
    expect(await admitted()).toEqual(share);

    await setEntrance('percent: 100, overSeconds: 3');
    await expect
      .poll(async () => (await statusOf(other)).entrancePercent)
      .toSatisfy((percent) => percent > 30 && percent < 100);
    await expect.poll(admitted).not.toContain(false);
  });

  it('draws once for a buyer, whether they come over HTTP or on a socket', async () => {
    onTestFinished(() => setEntrance('percent: 100'));
    const sale = await shop.createSale();
    await setEntrance('percent: 50');
    const outcomes = await times(60, async () => {
      const { jwt } = await newBuyer();
      const feed = shop.node.watch(`subscription ${ACCESS}`, { id: sale.id }, jwt);
      await expect.poll(() => feed.last() ?? feed.errors).toBeDefined();
      return `${(await shop.node.post({ query: '{ serverTime }' }, jwt)).status} ${feed.last()?.state}`;
    });
    expect(new Set(outcomes)).toEqual(new Set(['200 GRANTED', '503 undefined']));
  });

  it.each([
    ['a socket', WebSocket],
    [
      'HTTP alone',
      class extends WebSocket {
        constructor(url, protocol) {
          super(`${url}/blocked`, protocol);
        }
      },
    ],
  ])('lets a buyer whose turn comes while it is shut order and pay, with %s', async (_, webSocketImpl) => {
    onTestFinished(() => setEntrance('percent: 100'));
    const sale = await shop.createSale({ admission: 'FAIR_LINE', stock: 1 });
    const [first, second, third] = await lineUp(shop.node, sale, [{}, {}, {}]);
    const abandoned = await first.buyInTurn();
    await shop.money.credit(second, 500);
    await setEntrance('percent: 0');
    await shop.money.cancel(abandoned);
    const load = () => {
      const client = new SaleClient({
        url: shop.node.url,
        saleId: sale.id,
        bearer: () => second.jwt,
        webSocketImpl,
      });
      onTestFinished(() => client.close());
      return client;
    };

    const page = load();
    await expect
      .poll(() => page.current)
      .toMatchObject({ sale: { id: sale.id }, access: { state: 'GRANTED' } });
    const order = await page.buy({ lines: page.current.access.lines });
    page.close();
    const reloaded = load();
    await expect
      .poll(() => reloaded.current)
      .toMatchObject({
        connection: webSocketImpl === WebSocket ? 'LIVE' : 'POLLING',
        orders: [{ id: order.id, status: 'HELD' }],
        balance: 500,
      });
    expect((await reloaded.setAddress(order.id, ADDRESS)).address).toEqual(ADDRESS);
    expect((await reloaded.pay(order.id)).status).toBe('PAID');
    await expectShed(shop.node.post({ query: '{ serverTime }' }, third.jwt));
  });

  it('lets in the holder of an order on a node that starts while it is shut', async () => {
    onTestFinished(() => setEntrance('percent: 100'));
    const { buyer, order } = await heldOrder(shop);
    await setEntrance('percent: 0');
    const node = await shop.addNode();
    await expect
      .poll(() => node.send('{ myOrders { nodes { id } } }', {}, buyer.jwt))
      .toEqual({ data: { myOrders: { nodes: [{ id: order.id }] } } });
  });
});

describe('sockets', () => {
  it('are limited for each process, address and buyer, and a closed one frees its place', async () => {
    const env = {
      FLASHGATE_MAX_SOCKETS: '3',
      FLASHGATE_MAX_SOCKETS_PER_ADDRESS: '2',
      FLASHGATE_TRUSTED_PROXIES: '127.0.0.1/32',
    };
    const node = await shop.addNode({ env });
    const from = (host) => openSocket(node, { 'x-forwarded-for': `203.0.113.${host}` });
    const opened = [await from(1), await from(1), await from(1), await from(2), await from(3)];
    expect(opened.map(({ status }) => status)).toEqual([101, 101, 503, 101, 503]);
    opened[0].socket.terminate();
    await expect.poll(async () => (await from(1)).status).toBe(101);

    const [sale, { jwt }] = [await shop.createSale(), await newBuyer()];
    const watch = () => shop.node.watch(`subscription ${ACCESS}`, { id: sale.id }, jwt);
    const outcome = async (feed) => {
      await expect.poll(() => feed.last() ?? feed.errors).toBeDefined();
      return feed.last()?.state ?? feed.errors.code;
    };
    const feeds = Array.from({ length: 10 }, watch);
    expect([...(await Promise.all(feeds.map(outcome))), await outcome(watch())]).toEqual([
      ...Array(10).fill('GRANTED'),
      1013,
    ]);
    feeds[0].stop();
    await expect.poll(() => outcome(watch())).toBe('GRANTED');
  });

  it('keep no long ids, and only so many bytes of subscriptions', async () => {
    const { id } = await shop.createSale();
    const query = `subscription { saleUpdates(saleId: "${id}") { serverTime } }`;
    const longId = shop.node.connect(undefined, { generateID: () => 'x'.repeat(129) }).watch(query);
    const socket = shop.node.connect();
    const [first, second] = [
      socket.watch(query, { padding: 'x'.repeat(20_000) }),
      socket.watch(query, { padding: 'x'.repeat(20_000) }),
    ];
    await expect.poll(() => longId.errors?.[0].message).toContain('128 characters');
    await expect.poll(() => second.errors?.[0].message).toContain('bytes in all');
    await expect.poll(first.last).toBeDefined();
    await expect.poll(socket.watch(query).last).toBeDefined();
  });

  it('cannot churn through subscriptions', async () => {
    const socket = shop.node.connect(undefined, { lazy: false });
    const feeds = Array.from({ length: 60 }, () => socket.watch('subscription { nope }'));
    await expect.poll(() => feeds.every((feed) => feed.errors)).toBe(true);
    expect(feeds.at(-1).errors[0].extensions.code).toBe('RATE_LIMITED');
  });

  it('leave nothing behind after 10,000 have opened, subscribed and closed', async () => {
    const node = await shop.addNode({ ownProcess: true, proxied: true, nodeArgs: WITH_PROBE });
    const sale = await shop.createSale();
    const buyers = await times(500, () => newBuyer());
    const fields = [
      'saleUpdates(saleId: ID) { serverTime }',
      'orderUpdates(saleId: ID) { id }',
      'purchaseAccess(saleId: ID) { token }',
    ];
    async function visit({ jwt }, isRude) {
      const socket = new WebSocket(node.url.replace('http', 'ws'), 'graphql-transport-ws');
      await once(socket, 'open');
      socket.send(JSON.stringify({ type: 'connection_init', payload: { authorization: `Bearer ${jwt}` } }));
      await once(socket, 'message');
      for (const [id, field] of fields.entries()) {
        socket.send(
          JSON.stringify({
            id: `${id}`,
            type: 'subscribe',
            payload: { query: `subscription { ${field.replace('ID', `"${sale.id}"`)} }` },
          }),
        );
      }
      // Half go before they are answered.
      if (!isRude) await once(socket, 'message');
      socket[isRude ? 'terminate' : 'close']();
      await once(socket, 'close');
    }
    const churn = async (count) => {
      await times(50, async (lane) => {
        for (let n = lane; n < count; n += 50) await visit(buyers[n % 500], n % 2 === 0);
      });
      await expect.poll(async () => (await statusOf(node)).sockets).toBe(0);
      return liveMegabytes(node);
    };
    const before = await churn(1000);
    expect((await churn(10_000)) - before).toBeLessThan(4);
    // Any subscriber that was left would keep its sale being read.
    node.postgres.forgetSent();
    await shop.reach(inMs(1600));
    expect(node.postgres.timesSent(sale.id)).toBe(0);
  }, 120_000);
});

describe('a slow client', () => {
  it('can hold only so many connections from one address', async () => {
    const node = await shop.addNode({
      env: { FLASHGATE_MAX_SOCKETS_PER_ADDRESS: '1', FLASHGATE_TRUSTED_PROXIES: '10.0.0.0/8' },
    });
    const held = [];
    for (let i = 0; i < 3; i++)
      await once(held[held.push(connect(new URL(node.url).port, '127.0.0.1').resume()) - 1], 'connect');
    await expect.poll(() => held.map(({ destroyed }) => destroyed)).toEqual([false, false, true]);
    for (const socket of held) socket.destroy();
    await expect
      .poll(() =>
        fetch(new URL('/healthz', node.url)).then(
          ({ ok }) => ok,
          () => false,
        ),
      )
      .toBe(true);
  });

  it('cannot keep more than 500 large bodies arriving, while small ones go on', async () => {
    const head = 'POST /graphql HTTP/1.1\r\nhost: slow\r\ncontent-length: 90000\r\n\r\n{';
    const held = Array.from({ length: 500 }, () => connect(new URL(shop.node.url).port, '127.0.0.1'));
    for (const socket of held) socket.write(head);
    const large = async () =>
      (await shop.node.post({ query: '{ serverTime }', padding: 'x'.repeat(5000) })).status;
    await expect
      .poll(async () => [...held].every((socket) => socket.bytesWritten && !socket.connecting))
      .toBe(true);
    await expect.poll(large).toBe(503);
    await shop.node.ask('{ serverTime }');
    for (const socket of held) socket.destroy();
    await expect.poll(large).toBe(200);
  });

  it('is cut off when its headers take 10 s', async () => {
    const socket = connect(new URL(shop.node.url).port, '127.0.0.1');
    socket.write('POST /graphql HTTP/1.1\r\nhost: slow\r\n');
    expect(String((await once(socket, 'data'))[0])).toMatch(/^HTTP\/1.1 408/);
    socket.destroy();
  });
});

describe('a restart', () => {
  it("has a live sale's key, questions and guest list in memory before it is ready, and tells sockets to reconnect", async () => {
    const buyer = await newBuyer(undefined, { claims: { member: true } });
    const sale = await shop.createSale({ ...QUIZ, presale: { claim: 'member' } });
    const node = await shop.addNode({ proxied: true, ownProcess: true });
    const loads = () =>
      ['SET secret', 'presale_buyers', '"questions"'].map((text) => node.postgres.timesSent(text));
    expect(loads()).not.toContain(0);
    node.postgres.forgetSent();
    expect((await node.challenge(buyer, sale)).prompt).toBe('Six times seven?');
    expect(loads()).toEqual([0, 0, 0]);

    const { socket } = await openSocket(node);
    const [[code]] = await Promise.all([once(socket, 'close'), node.kill('SIGTERM')]);
    expect([code, node.process.exitCode]).toEqual([1001, 0]);
  });
});
