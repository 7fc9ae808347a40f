import { describe, expect, it } from 'vitest';
import { errorOf, newBuyer, ORDER, times } from '../../support/api.ts';
import { inMs, useShop } from '../../support/shop.ts';

const shop = useShop();

const watchOrders = (node, buyer, sale) =>
  node.watch(`subscription { orderUpdates(saleId: "${sale.id}") { ${ORDER} } }`, {}, buyer.jwt);
const outboxSize = async () => Number((await shop.sql('SELECT count(*) FROM outbox'))[0].count);

describe('reading orders', () => {
  it('shows a buyer only their own, and the admin all', async () => {
    const [sale, otherSale] = await times(2, () => shop.createSale());
    const [buyer, stranger] = await times(2, () => shop.node.enter(sale));
    const order = await shop.node.purchase(buyer);
    const later = await shop.node.purchase(await shop.node.enter(otherSale, buyer.id));
    const query = `query ($id: ID!, $saleId: ID) { order(id: $id) { ${ORDER} } myOrders(saleId: $saleId) { nodes { ${ORDER} } } }`;
    expect(await shop.node.ask(query, { id: order.id }, buyer.jwt)).toEqual({
      order,
      myOrders: { nodes: [later, order] },
    });
    expect(await shop.node.ask(query, order, buyer.jwt)).toEqual({ order, myOrders: { nodes: [order] } });
    const nothing = { order: null, myOrders: { nodes: [] } };
    expect(await shop.node.ask(query, order, stranger.jwt)).toEqual(nothing);
    expect(await shop.node.ask(query, { id: 'junk', saleId: 'junk' }, buyer.jwt)).toEqual(nothing);
  });

  it("pages through a buyer's orders with a cursor that tells nothing of other buyers", async () => {
    const buyer = await shop.node.enter(await shop.createSale({ limitPerBuyer: 3 }));
    const ids = [];
    for (const idempotencyKey of 'abc')
      ids.unshift({ id: (await shop.node.purchase(buyer, { idempotencyKey })).id });
    const page = async (after) =>
      (
        await shop.node.ask(
          'query ($after: String) { myOrders(first: 2, after: $after) { nodes { id } nextCursor } }',
          { after },
          buyer.jwt,
        )
      ).myOrders;
    expect(await page()).toEqual({ nodes: ids.slice(0, 2), nextCursor: ids[1].id });
    expect(await page(ids[1].id)).toEqual({ nodes: ids.slice(2), nextCursor: null });
  });

  it("pages through a sale's orders for the admin, each once, while more arrive", async () => {
    const sale = await shop.createSale({ stock: 50 });
    const buy = async () => shop.node.purchase(await shop.node.enter(sale));
    await times(10, buy);
    const expected = (await shop.orderIds(sale)).reverse();
    const seen = [];
    let after = null;
    do {
      const query =
        'query ($id: ID, $after: String) { orders(saleId: $id, first: 4, after: $after) { nodes { id } nextCursor } }';
      const { orders } = await shop.node.admin(query, { id: sale.id, after });
      seen.push(...orders.nodes.map((order) => order.id));
      after = orders.nextCursor;
      await buy();
    } while (after);
    expect(seen).toEqual(expected);
    expect(errorOf(await shop.node.sendAsAdmin('{ orders(first: 1001) { nextCursor } }')).field).toBe(
      'first',
    );
  });
});

describe('orderUpdates', () => {
  it("gives the buyer's orders at once, then those placed on any node, and nobody else's", async () => {
    const other = await shop.addNode();
    const sale = await shop.createSale({ limitPerBuyer: 2 });
    const buyer = await shop.node.enter(sale);
    const first = await shop.node.purchase(buyer);
    const [feed, strangers] = [buyer, await newBuyer()].map((who) => watchOrders(other, who, sale));
    await expect.poll(() => feed.events).toEqual([first]);
    const second = await shop.node.purchase(buyer, { idempotencyKey: 'second' });
    await expect.poll(() => feed.events).toEqual([first, second]);
    expect(strangers.events).toEqual([]);
    await expect.poll(outboxSize).toBe(0);
  });

  it('moves payBy by the length of a pause, as a new version', async () => {
    const sale = await shop.createSale();
    const buyer = await shop.node.enter(sale);
    const order = await shop.node.purchase(buyer);
    const feed = watchOrders(shop.node, buyer, sale);
    await expect.poll(() => feed.events).toEqual([order]);
    const beforeMs = Date.now();
    await shop.steer('pauseSale', sale);
    await shop.reach(inMs(300));
    await shop.steer('resumeSale', sale);
    const atMostMs = Date.now() - beforeMs;
    await expect.poll(() => feed.last().version).toBe(2);
    const movedMs = Date.parse(feed.last().payBy) - Date.parse(order.payBy);
    expect(movedMs).toBeGreaterThanOrEqual(300);
    expect(movedMs).toBeLessThanOrEqual(atMostMs);
  });

  it('starts with the 100 newest orders of a buyer who has more, and still sends changes to older ones', async () => {
    const node = await shop.addNode({ env: { FLASHGATE_RATE_LIMIT: '1000' } });
    const sale = await shop.createSale({ stock: 200, limitPerBuyer: 200 });
    const buyer = await node.enter(sale);
    const ids = [];
    for (let n = 0; n < 103; n++) ids.push((await node.purchase(buyer, { idempotencyKey: `key-${n}` })).id);
    await expect.poll(outboxSize).toBe(0);
    const feed = watchOrders(shop.node, buyer, sale);
    await expect.poll(() => feed.events.map(({ id }) => id)).toEqual(ids.slice(3));
    await shop.money.cancel({ id: ids[0] });
    await expect.poll(() => feed.events.slice(100)).toMatchObject([{ id: ids[0], status: 'CANCELLED' }]);
  });

  it('goes on while cut off from Redis, and sends nothing twice afterwards', async () => {
    const cutOff = await shop.addNode({ proxied: true });
    const sale = await shop.createSale({ limitPerBuyer: 2 });
    const buyer = await shop.node.enter(sale);
    const first = await shop.node.purchase(buyer);
    const feed = watchOrders(cutOff, buyer, sale);
    await expect.poll(() => feed.events).toEqual([first]);
    cutOff.redis.down();
    const second = await shop.node.purchase(buyer, { idempotencyKey: 'second' });
    await expect.poll(() => feed.events).toEqual([first, second]);
    cutOff.redis.up();
    await shop.money.cancel(second);
    await expect
      .poll(() => feed.events)
      .toMatchObject([first, second, { id: second.id, status: 'CANCELLED' }]);
  });
});
