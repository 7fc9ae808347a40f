import { describe, expect, it } from 'vitest';
import { ACCESS, newBuyer, outcomeOf, times } from '../../support/api.ts';
import { inMs, useShop } from '../../support/shop.ts';

const shop = useShop();

const UPDATES =
  'subscription ($id: ID!) { saleUpdates(saleId: $id) { serverTime sale { title phase items { remaining availability } } } }';
const watchAccess = (node, buyer, sale) => node.watch(`subscription ${ACCESS}`, { id: sale.id }, buyer.jwt);
const states = (feed) => feed.events.map((event) => event.state);
const buyWith = (buyer, sale, token) =>
  shop.node
    .purchase(buyer, { saleId: sale.id, token, lines: [{ itemId: sale.items[0].id }], idempotencyKey: 'k' })
    .then(outcomeOf);

describe('purchaseAccess', () => {
  it('has no token, and no secret, before the start, and pushes one from any node at the start', async () => {
    const other = await shop.addNode();
    const sale = await shop.createSale({ startsAt: inMs(600_000) });
    const buyer = await newBuyer();
    const feed = watchAccess(other, buyer, sale);
    const waiting = { state: 'WAITING_FOR_START', token: null, expiresAt: null };
    await expect.poll(() => feed.events).toEqual([waiting]);
    expect(await shop.node.access(buyer, sale)).toEqual(waiting);
    expect(await shop.sql('SELECT secret FROM sales WHERE id = $1', [sale.id])).toEqual([{ secret: null }]);

    const { startsAt } = await shop.updateSale(sale, { startsAt: inMs(400) });
    await expect.poll(() => states(feed)).toEqual(['WAITING_FOR_START', 'GRANTED']);
    const issuedAtMs = Date.parse(feed.last().expiresAt) - 600_000;
    expect(issuedAtMs).toBeGreaterThanOrEqual(Date.parse(startsAt));
    expect(await buyWith(buyer, sale, feed.last().token)).toBe('ORDER');
  });

  it('grants at once to whoever joins later, stays through a pause, and ends with the sale', async () => {
    const sale = await shop.createSale();
    const feeds = [];
    for (const buyer of await times(2, () => newBuyer())) {
      feeds.push(watchAccess(shop.node, buyer, sale));
      await expect.poll(() => states(feeds.at(-1))).toEqual(['GRANTED']);
    }
    await shop.steer('pauseSale', sale);
    expect((await shop.node.access(await newBuyer(), sale)).state).toBe('GRANTED');
    await shop.steer('endSale', sale);
    for (const feed of feeds) await expect.poll(() => states(feed)).toEqual(['GRANTED', 'ENDED']);
    expect(feeds[0].last().token).toBeNull();
  });

  it('sends a new token before the last one expires', async () => {
    const node = await shop.addNode({ env: { FLASHGATE_TOKEN_SECONDS: '4' } });
    const feed = watchAccess(node, await newBuyer(), await shop.createSale());
    await expect.poll(() => states(feed)).toEqual(['GRANTED', 'GRANTED']);
    const [first, second] = feed.events.map((event) => Date.parse(event.expiresAt));
    expect(second).toBeGreaterThan(first);
    expect(second - 4000).toBeLessThan(first);
  });
});

describe('a token', () => {
  it("is refused if it is another buyer's, another sale's or altered", async () => {
    const [sale, otherSale] = await times(2, () => shop.createSale());
    const [buyer, otherBuyer] = await times(2, () => newBuyer());
    const tokenOf = async (who, where) => (await shop.node.access(who, where)).token;
    const token = await tokenOf(buyer, sale);
    const [expiry, tag] = token.split('.');
    const forgeries = [
      await tokenOf(otherBuyer, sale),
      await tokenOf(buyer, otherSale),
      `z${expiry}.${tag}`,
      `${token}x`,
      expiry,
      '',
      '.',
    ];
    for (const forged of forgeries) expect(await buyWith(buyer, sale, forged)).toBe('INVALID_TOKEN');
    expect(await buyWith(buyer, sale, token)).toBe('ORDER');
  });
});

describe('saleUpdates', () => {
  it('gives the state at once, then the opening, orders and edits from any node, and the end', async () => {
    const other = await shop.addNode();
    const sale = await shop.createSale({ stock: 1, startsAt: inMs(600_000) });
    const feed = other.watch(UPDATES, { id: sale.id });
    const shows = (expected) => expect.poll(() => feed.last()?.sale).toMatchObject(expected);
    await shows({ phase: 'SCHEDULED', items: [{ remaining: 1, availability: 'AVAILABLE' }] });
    await shop.updateSale(sale, { startsAt: inMs(100) });
    await shows({ phase: 'OPEN' });
    await shop.node.purchase(await other.enter(sale));
    await shows({ items: [{ remaining: 0, availability: 'ALL_HELD' }] });
    await shop.steer('pauseSale', sale);
    await shows({ phase: 'PAUSED' });
    const { endsAt } = await shop.updateSale(sale, { title: 'Last call', endsAt: inMs(3000) });
    await shows({ title: 'Last call', phase: 'ENDED' });
    expect(Date.parse(feed.last().serverTime)).toBeGreaterThanOrEqual(Date.parse(endsAt));
  });

  it('stops the countdown of a sale that goes back to draft, and shows none of its later edits', async () => {
    const sale = await shop.createSale({ startsAt: inMs(600_000) });
    const feed = shop.node.watch(UPDATES, { id: sale.id });
    await expect.poll(() => feed.last()?.sale.phase).toBe('SCHEDULED');
    await shop.updateSale(sale, { published: false, title: 'Secret' });
    await expect.poll(() => feed.last().sale).toMatchObject({ phase: 'DRAFT', title: 'Drop' });
  });

  it('gives each subscriber its own selection and variables', async () => {
    const sale = await shop.createSale();
    const query =
      'subscription ($id: ID!, $long: Boolean!) { saleUpdates(saleId: $id) { sale { phase title @include(if: $long) } } }';
    const socket = shop.node.connect();
    const feeds = [true, false].map((long) => socket.watch(query, { id: sale.id, long }));
    feeds.push(
      socket.watch(`subscription { mine: saleUpdates(saleId: "${sale.id}") { sale { now: phase } } }`),
    );
    await expect.poll(() => feeds.every((feed) => feed.last())).toBe(true);
    await shop.steer('pauseSale', sale);
    await expect
      .poll(() => feeds.map((feed) => feed.last().sale))
      .toEqual([{ phase: 'PAUSED', title: 'Drop' }, { phase: 'PAUSED' }, { now: 'PAUSED' }]);
  });

  it('does not signal orders where counts are hidden, and still ticks', async () => {
    const sale = await shop.createSale({ hideCounts: true });
    const feed = shop.node.watch(UPDATES, { id: sale.id });
    await expect.poll(() => feed.events.length).toBe(1);
    await shop.node.purchase(await shop.node.enter(sale));
    await expect.poll(() => feed.events.length).toBe(2);
    const [first, tick] = feed.events;
    expect(tick.sale).toEqual(first.sale);
    expect(Date.parse(tick.serverTime) - Date.parse(first.serverTime)).toBeGreaterThan(9000);
  });
});
