import { describe, expect, it, onTestFinished } from 'vitest';
import { AddressPolicy } from '../../../dist/src/modules/webhooks/address-policy.js';
import { errorOf, times } from '../../support/api.ts';
import { ADDRESS, expire, heldOrder } from '../../support/money.ts';
import { listen } from '../../support/receiver.ts';
import { useShop } from '../../support/shop.ts';

const shop = useShop({
  FLASHGATE_WEBHOOK_ALLOWED_NETWORKS: '127.0.0.1/32',
  FLASHGATE_WEBHOOK_TIMEOUT_SECONDS: '1',
  FLASHGATE_WEBHOOK_RETRY_SECONDS: '0.2, 0.8',
});

const ADD =
  'mutation ($url: String!, $events: [WebhookEvent!]) { result: addWebhookEndpoint(url: $url, events: $events) { id secret } }';
const failed = async () =>
  (
    await shop.money.call(
      '{ result: failedWebhooks { nodes { id eventId event orderId attempts lastError } } }',
    )
  ).nodes;
const countOf = async (from) => Number((await shop.sql(`SELECT count(*) FROM ${from}`))[0].count);

async function endpoint({ events, respond } = {}) {
  // Events of earlier tests must not reach it.
  await expect.poll(() => countOf('outbox')).toBe(0);
  const receiver = await listen(respond);
  Object.assign(receiver, await shop.money.call(ADD, { url: receiver.url, events }));
  onTestFinished(() => shop.node.admin(`mutation { removeWebhookEndpoint(endpointId: "${receiver.id}") }`));
  return receiver;
}

describe('webhooks', () => {
  it('tell of every order event once, signed, with its version, while two nodes send', async () => {
    await shop.addNode();
    const [all, warehouse] = [await endpoint(), await endpoint({ events: ['ORDER_PAID'] })];
    const { sale, buyer, order } = await heldOrder(shop, { limitPerBuyer: 2 }, ({ items }) => ({
      lines: [{ itemId: items[0].id, quantity: 2 }],
    }));
    const one = [{ itemId: sale.items[0].id, quantity: 1 }];
    await shop.money.extend(order, 1800);
    await shop.money.setAddress(order, ADDRESS, buyer);
    await expire(shop, order);
    await shop.money.confirm(order, { reference: 'pi_first' });
    const second = await shop.money.confirm(order, { reference: 'pi_second', extraAmount: 7 });
    await shop.node.admin(`mutation { settlePayment(paymentId: "${second.id}") { id } }`);
    await shop.money.fulfil(order);
    await shop.money.refund(order, { lines: one, restock: false });
    await shop.money.refund(order);
    await shop.node.admin(`mutation { eraseBuyer(buyerId: "${buyer.id}") { alias } }`);
    await shop.money.cancel(await shop.node.purchase(buyer, { idempotencyKey: 'again' }), buyer);

    await expect.poll(() => all.received.length).toBe(13);
    const events = all.received
      .filter(({ data }) => data.orderId === order.id)
      .sort((a, b) => a.data.version - b.data.version);
    expect(events.map(({ type, data }) => `${data.version} ${type} ${data.status}`)).toEqual([
      '1 order.created HELD',
      '2 order.hold_extended HELD',
      '3 order.address_changed HELD',
      '4 order.expired EXPIRED',
      '5 order.paid PAID',
      '6 payment.owed_back PAID',
      '7 payment.settled PAID',
      '8 order.fulfilled PAID',
      '9 order.partly_refunded PAID',
      '10 order.refunded REFUNDED',
      '11 order.address_erased REFUNDED',
    ]);
    expect(all.types()).toContain('order.cancelled');
    expect(new Set(all.received.map(({ id }) => id)).size).toBe(13);
    expect([events[0].timestamp, events[0].data]).toEqual([
      order.createdAt,
      {
        orderId: order.id,
        version: 1,
        status: 'HELD',
        actor: 'BUYER',
        saleId: sale.id,
        buyerId: buyer.id,
        lines: [{ ...order.lines[0], netQuantity: 2 }],
        total: 1000,
        currency: 'USD',
      },
    ]);
    expect(events[5].data.payment).toEqual({
      id: second.id,
      reference: 'pi_second',
      amount: 1000,
      extraAmount: 7,
      currency: 'USD',
      outcome: 'OWED_BACK',
      reason: 'ALREADY_PAID',
    });
    expect(events.slice(8, 10).map(({ data }) => data.refund)).toEqual(
      [false, true].map((restocked) => ({ lines: one, amount: 500, restocked })),
    );
    expect(events.slice(7).map(({ data }) => data.lines[0].netQuantity)).toEqual([2, 1, 0, 0]);
    await expect.poll(warehouse.types).toEqual(['order.paid']);
  });

  it('tell once that a free order is paid, and of its shipping payment apart', async () => {
    const all = await endpoint();
    const order = await shop.node.purchase(await shop.node.enter(await shop.createSale({ price: 0 })));
    await shop.money.confirm(order, { extraAmount: 700 });
    await expect
      .poll(() =>
        all.received
          .map(({ type, data }) => [data.version, type, data.status, data.payment?.extraAmount])
          .sort(),
      )
      .toEqual([
        [1, 'order.created', 'PAID', undefined],
        [1, 'order.paid', 'PAID', undefined],
        [2, 'payment.applied', 'PAID', 700],
      ]);
  });

  it('are sent once for an outbox row that is relayed twice, as are order updates', async () => {
    const receiver = await endpoint();
    await shop.sql(`CREATE TABLE copies AS SELECT events FROM outbox WITH NO DATA;
      CREATE FUNCTION keep_copy() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO copies VALUES (NEW.events); RETURN NEW; END $$;
      CREATE TRIGGER keep_copy BEFORE INSERT ON outbox FOR EACH ROW EXECUTE FUNCTION keep_copy()`);
    const { sale, buyer, order } = await heldOrder(shop);
    const feed = shop.node.watch(
      `subscription { orderUpdates(saleId: "${sale.id}") { version } }`,
      {},
      buyer.jwt,
    );
    await expect.poll(() => [receiver.types(), feed.events]).toEqual([['order.created'], [{ version: 1 }]]);
    await shop.sql('DROP TRIGGER keep_copy ON outbox; INSERT INTO outbox (events) SELECT events FROM copies');
    expect(await countOf('copies')).toBe(1);
    await expect.poll(() => countOf('outbox')).toBe(0);
    await shop.money.cancel(order);
    await expect.poll(() => countOf("webhook_deliveries WHERE state = 'DELIVERED'")).toBe(2);
    expect(receiver.types()).toEqual(['order.created', 'order.cancelled']);
    await expect.poll(() => feed.events).toEqual([{ version: 1 }, { version: 2 }]);
  });

  it('back off under one id, follow no redirect, end on the failed list, and can be replayed', async () => {
    const elsewhere = await listen();
    const receiver = await endpoint({
      respond: (response) => response.writeHead(307, { location: elsewhere.url }).end(),
    });
    elsewhere.secret = receiver.secret;
    const { order } = await heldOrder(shop);
    await expect
      .poll(failed)
      .toMatchObject([{ event: 'ORDER_CREATED', orderId: order.id, attempts: 3, lastError: 'HTTP 307' }]);
    const [{ id, eventId }] = await failed();
    expect(receiver.received.map((webhook) => webhook.id)).toEqual(Array(3).fill(eventId));
    expect(receiver.received[2].atMs - receiver.received[1].atMs).toBeGreaterThanOrEqual(600);
    expect(elsewhere.received).toEqual([]);

    receiver.respond = (response) => response.writeHead(204).end();
    const replay = () =>
      shop.money.call(`mutation { result: replayWebhooks(endpointId: "${receiver.id}", ids: ["${id}"]) }`);
    expect([await replay(), await replay()]).toEqual([1, 0]);
    await expect
      .poll(() => receiver.received[3])
      .toEqual({ ...receiver.received[0], atMs: expect.any(Number) });
    expect(await failed()).toEqual([]);
  });

  it('time out on a dead endpoint, which holds up neither another endpoint nor returning stock', async () => {
    const [dead, alive] = [await endpoint({ respond: () => {} }), await endpoint()];
    const sale = await shop.createSale({ stock: 200, holdSeconds: 1 });
    await times(200, async () => shop.node.purchase(await shop.node.enter(sale)));
    // On a busy machine a post can time out although it arrived, and is then sent again.
    const ordersWith = (event) =>
      new Set(alive.received.filter(({ type }) => type === event).map(({ data }) => data.orderId)).size;
    await expect.poll(() => [ordersWith('order.created'), ordersWith('order.expired')]).toEqual([200, 200]);
    expect(await shop.remaining(sale)).toEqual([200]);
    expect(dead.received.length).toBeLessThan(400);
    await expect
      .poll(() => countOf("webhook_deliveries WHERE last_error = 'No reply in 1 s'"))
      .toBeGreaterThan(0);
  });
});

describe('a lone sender', () => {
  const lone = useShop({
    FLASHGATE_ROLE: 'api',
    FLASHGATE_WEBHOOK_ALLOWED_NETWORKS: '127.0.0.1/32',
    FLASHGATE_WEBHOOK_TIMEOUT_SECONDS: '50',
  });

  /** Has `count` events wait for a receiver, and then starts the only node that sends. */
  async function sendBacklog(count, respond, options) {
    const receiver = await listen(respond);
    await lone.sql('DELETE FROM webhook_endpoints');
    Object.assign(receiver, await lone.money.call(ADD, { url: receiver.url }));
    const sale = await lone.createSale({ stock: count });
    await times(count, async () => lone.node.purchase(await lone.node.enter(sale)));
    return { receiver, sender: await lone.addNode({ env: { FLASHGATE_ROLE: 'background' }, ...options }) };
  }
  const delivered = async () =>
    (await lone.sql("SELECT FROM webhook_deliveries WHERE state = 'DELIVERED'")).length;

  it('goes on past posts that hang, and still batches its calls to Postgres', async () => {
    let posts = 0;
    const { sender } = await sendBacklog(300, (response) => posts++ % 30 > 0 && response.end(), {
      proxied: true,
    });
    await expect.poll(delivered).toBe(290);
    expect(sender.postgres.timesSent('last_error = a.error')).toBeLessThan(100);
  });

  it('has 32 posts in flight at most, and starts one for each that ends', async () => {
    const open = [];
    await sendBacklog(50, (response) => open.push(response));
    await expect.poll(() => open.length).toBe(32);
    for (const response of open.slice(0, 3)) response.end();
    await expect.poll(async () => [await delivered(), open.length]).toEqual([3, 35]);
    expect(await lone.sql('SELECT FROM webhook_deliveries WHERE attempts = 0')).toHaveLength(15);
  });

  it("dates webhooks by Postgres's clock, so that they verify although its own is an hour fast", async () => {
    const fastClock = 'data:text/javascript,const now = Date.now; Date.now = () => now() + 3600000;';
    await sendBacklog(1, undefined, { ownProcess: true, nodeArgs: ['--import', fastClock] });
    await expect.poll(delivered).toBe(1);
  });
});

describe('an endpoint', () => {
  it('is refused on a private address that is not allowed, however it is written, and on a bad URL', async () => {
    const node = await shop.addNode({ env: { FLASHGATE_WEBHOOK_ALLOWED_NETWORKS: '' } });
    const { port } = new URL((await listen()).url);
    const refusal = async (url) => errorOf(await node.sendAsAdmin(ADD, { url }));
    for (const host of ['127.0.0.1', 'localhost', '2130706433', '0x7f.1', '[::ffff:127.0.0.1]']) {
      expect(await refusal(`http://${host}:${port}/`)).toMatchObject({
        field: 'url',
        message: expect.stringContaining('not a public address'),
      });
    }
    for (const url of ['ftp://localhost/', 'hooks', `http://user:pass@127.0.0.1:${port}/`])
      expect((await refusal(url)).message).toMatch(/^url must/);
  });

  it('is checked again at each delivery', async () => {
    const forbidden = await listen(undefined, '127.0.0.2');
    await shop.sql("INSERT INTO webhook_endpoints VALUES (gen_random_uuid(), $1, 'whsec_AAAA', '{}')", [
      forbidden.url,
    ]);
    await heldOrder(shop);
    await expect
      .poll(async () => (await failed())[0]?.lastError)
      .toContain('127.0.0.2 is not a public address');
    expect(forbidden.received).toEqual([]);
  });

  it('counts only global unicast addresses as public', () => {
    const policy = new AddressPolicy(['10.1.0.0/16']);
    const inward = [
      '10.2.0.1',
      '172.16.0.1',
      '192.168.0.1',
      '169.254.1.1',
      '100.64.0.1',
      '0.0.0.0',
      '::1',
      '::7f00:1',
      '4000::1',
      '::',
      'fe80::1',
      'fd00::1',
      '::ffff:10.2.0.1',
      '64:ff9b::a02:1',
      '2002:a02:1::',
    ];
    expect(inward.filter((address) => policy.permits(address))).toEqual([]);
    expect(['10.1.2.3', '11.0.0.1', '2a00::1'].filter((address) => !policy.permits(address))).toEqual([]);
  });
});
