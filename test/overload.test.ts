import { once } from 'node:events';
import { connect } from 'node:net';
import { describe, expect, it, onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import { liveMegabytes, WITH_PROBE } from '../dist/load/nodes.js';
import {
  ACCESS,
  ADMIN_TOKEN,
  countBy,
  errorOf,
  newBuyer,
  openSocket,
  outcomeOf,
  PURCHASE,
  times,
} from './support/api.ts';
import { QUIZ } from './support/crowd.ts';
import { heldOrder, stateOf } from './support/money.ts';
import { inMs, useShop } from './support/shop.ts';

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

function rawPost(query, bearer) {
  const body = JSON.stringify({ query });
  return `POST /graphql HTTP/1.1\r\nHost: a\r\nOrigin: https://shop.example\r\nAuthorization: Bearer ${bearer}\r\nContent-Type: application/json\r\nContent-Length: ${body.length}\r\n\r\n${body}`;
}

function rawConnection(node) {
  const socket = connect(new URL(node.url).port, '127.0.0.1').setNoDelay();
  onTestFinished(() => socket.destroy());
  let received = '';
  socket.on('data', (chunk) => (received += chunk));
  async function exchange(text, statuses) {
    received = '';
    socket.write(text);
    await expect.poll(() => received.match(/(?<=HTTP\/1.1 )\d+/g)?.map(Number)).toEqual(statuses);
    return received;
  }
  return { socket, exchange, received: () => received };
}

describe('a client that keeps asking sooner than it was told to', () => {
  const DIRECT = { FLASHGATE_TRUSTED_PROXIES: '10.0.0.0/8' };
  const GET = 'GET /graphql?query=%7BserverTime%7D HTTP/1.1\r\nHost: a\r\n\r\n';

  /** A node with no room until `release`, since its one purchase is on its way to Postgres. */
  async function fullNode(env) {
    const node = await shop.addNode({ proxied: true, env: { FLASHGATE_MAX_IN_FLIGHT: '1', ...env } });
    const buyer = await node.enter(await shop.createSale());
    const commit = node.postgres.holdRequest('deadline_ms":');
    const purchase = node.purchase(buyer);
    const { release } = await commit;
    const visit = rawPost('{ serverTime }', buyer.jwt);
    return { node, visit, release: () => Promise.all([release(), purchase]) };
  }

  async function msTakenBy(work) {
    const startedAtMs = performance.now();
    await work;
    return performance.now() - startedAtMs;
  }

  /** A connection that has been refused as often as is pardoned. */
  async function hastyConnection(node, request) {
    const connection = rawConnection(node);
    for (let i = 0; i < 4; i++) {
      connection.socket.write(request);
      await once(connection.socket, 'data');
    }
    return connection;
  }

  it.each(['POST', 'GET'])(
    'waits for its next refusal of a %s, while others hear at once',
    async (method) => {
      const { node, visit } = await fullNode(DIRECT);
      const request = method === 'GET' ? GET : visit;
      const hasty = await hastyConnection(node, request);
      const held = msTakenBy(hasty.exchange(request, [503]));
      await rawConnection(node).exchange(request, [503]);
      expect(hasty.received()).toBe('');
      expect(await held).toBeGreaterThan(2900);
    },
  );

  it('gains nothing by pipelining requests that are not plain, also at an entrance shut by hand', async () => {
    const node = await shop.addNode({ env: DIRECT });
    await node.admin('mutation { setEntrance(percent: 0) { entrancePercent } }');
    onTestFinished(() => setEntrance('percent: 100'));
    const { exchange } = rawConnection(node);
    const flood = async () => {
      for (let i = 0; i < 5; i++) await exchange(GET + GET, [503, 503]);
    };
    expect(await msTakenBy(flood())).toBeGreaterThan(2900);
  });

  it("is not read meanwhile, and then refused what it sent, unless that is the admin's", async () => {
    const { node, visit, release } = await fullNode(DIRECT);
    const { socket, exchange } = await hastyConnection(node, visit);
    const replies = exchange(visit, [503, 503, 503, 200]);
    await expect.poll(async () => (await statusOf(node)).turnedAway).toBe(5);
    socket.write(visit + visit + rawPost('{ serverTime }', ADMIN_TOKEN));
    await statusOf(node);
    expect((await statusOf(node)).turnedAway).toBe(5);
    await release();
    await replies;
    await exchange(visit, [200]);
  });

  it('waits longer once it has done so ten times', async () => {
    const node = await shop.addNode({ env: DIRECT });
    await node.admin('mutation { setEntrance(percent: 0) { entrancePercent } }');
    onTestFinished(() => setEntrance('percent: 100'));
    const visit = rawPost('{ serverTime }', 'anyone');
    const { exchange } = await hastyConnection(node, visit);
    expect(await msTakenBy(exchange(visit.repeat(11), Array(11).fill(503)))).toBeGreaterThan(8900);
  });

  it('is answered when the node stops', async () => {
    const node = await shop.addNode({ env: DIRECT, ownProcess: true });
    await node.admin('mutation { setEntrance(percent: 0) { entrancePercent } }');
    onTestFinished(() => setEntrance('percent: 100'));
    const visit = rawPost('{ serverTime }', 'anyone');
    const reply = (await hastyConnection(node, visit)).exchange(visit, [503]);
    await expect.poll(async () => (await statusOf(node)).turnedAway).toBe(5);
    await Promise.all([node.kill('SIGTERM'), reply]);
  });

  it('is not held if it is a proxy', async () => {
    const { node, visit } = await fullNode({ FLASHGATE_TRUSTED_PROXIES: '127.0.0.1' });
    const { exchange } = rawConnection(node);
    for (let i = 0; i < 8; i++) await exchange(visit, [503]);
    // Its one purchase gives up after 5 s, so the node would have had room by now.
    expect((await statusOf(node)).overloaded).toBe(true);
  });
});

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

  it('goes on refusing a connection that it has turned away, and still serves what is due on it', async () => {
    const node = await shop.addNode({ env: { FLASHGATE_ALLOWED_ORIGINS: 'https://shop.example' } });
    const { buyer, order } = await heldOrder(shop);
    await node.money.credit(buyer, 500);
    const visit = rawPost('{ serverTime }', buyer.jwt);
    const { socket, exchange, received } = rawConnection(node);
    await node.admin('mutation { setEntrance(percent: 0) { entrancePercent } }');
    onTestFinished(() => setEntrance('percent: 100'));

    // Only node:http dates its replies.
    expect(await exchange(visit, [503])).toContain('Date:');
    expect(await exchange(visit, [503])).not.toContain('Date:');
    const brushedOff = await exchange(visit + visit, [503, 503]);
    expect(brushedOff).not.toContain('Date:');
    expect(brushedOff).toMatch(/retry-after: \d\r\naccess-control-allow-origin: https:\/\/shop.example\r\n/);
    await exchange(visit + rawPost('{ serverTime }', ADMIN_TOKEN) + visit, [503, 200, 503]);
    const payment = rawPost(
      `mutation { payOrder(orderId: "${order.id}") { ... on Order { status } } }`,
      buyer.jwt,
    );
    expect(await exchange(payment, [200])).toContain('PAID');

    // A body that looks like a request, and comes by itself, is still a body.
    await exchange(
      `POST /graphql HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: ${visit.length}\r\n\r\n`,
      [100],
    );
    expect(await exchange(visit, [503])).toContain('Date:');
    expect((await statusOf(node)).turnedAway).toBe(7);

    await node.admin('mutation { setEntrance(percent: 100) { entrancePercent } }');
    await exchange(visit, [200]);
    await exchange(
      `GET /graphql HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Protocol: graphql-transport-ws\r\nSec-WebSocket-Key: ${Buffer.alloc(16).toString('base64')}\r\n\r\n`,
      [101],
    );
    const init = '{"type":"connection_init"}';
    socket.write(Buffer.concat([Buffer.from([0x81, 0x80 + init.length, 0, 0, 0, 0]), Buffer.from(init)]));
    await expect.poll(received).toContain('connection_ack');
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
    const { buyer, order } = await heldOrder(shop);
    const visitors = await times(200, () => newBuyer());
    const admitted = async () =>
      (await times(200, (index) => other.post({ query: '{ serverTime }' }, visitors[index].jwt))).map(
        ({ ok }) => ok,
      );

    await setEntrance('percent: 0');
    await shop.reach(inMs(1000));
    await expectShed(tryPurchase(other, buyer));
    expect((await openSocket(other)).headers['retry-after']).toBeDefined();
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
    for (const feed of [longId, second])
      await expect.poll(() => feed.errors?.[0].message).toContain('bytes in all');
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
  it('gets every reply, though the node began to shed while it was not reading', async () => {
    const node = await shop.addNode();
    const script = /assets\/[^"]+\.js/.exec(await (await fetch(`${node.origin}/console`)).text())[0];
    const get = `GET /${script} HTTP/1.1\r\nHost: a\r\n\r\n`;
    const { socket, received } = rawConnection(node);
    socket.pause();
    for (let i = 0; i < 150; i++) {
      socket.write(get);
      await statusOf(node);
    }
    await node.admin('mutation { setEntrance(percent: 0) { entrancePercent } }');
    onTestFinished(() => setEntrance('percent: 100'));
    await expectShed(node.post({ query: '{ serverTime }' }));
    socket.resume();
    await expect.poll(() => received().split('HTTP/1.1 200').length - 1).toBe(150);
  });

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
