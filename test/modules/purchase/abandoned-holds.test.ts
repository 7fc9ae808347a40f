import { describe, expect, it } from 'vitest';
import { errorOf, outcomeOf, times } from '../../support/api.ts';
import { QUIZ } from '../../support/crowd.ts';
import { entrantOf, lineUp } from '../../support/line.ts';
import { expire, heldOrder } from '../../support/money.ts';
import { CREATE_SALE, useShop } from '../../support/shop.ts';

const shop = useShop({ FLASHGATE_JWT_PERSON_CLAIM: 'phone' });

const buyAgain = (buyer, more) => shop.node.purchase(buyer, { idempotencyKey: crypto.randomUUID(), ...more });
const WAYS = {
  cancels: (order, buyer) => shop.money.cancel(order, buyer),
  'lets expire': (order) => expire(shop, order),
};

/** In place of waiting for the time in which other buyers come first. */
const skipWait = (sale) =>
  shop.sql('UPDATE holdings SET others_first_until = now() WHERE sale_id = $1', [sale.id]);

describe('units that a buyer lets go', () => {
  it.each(Object.keys(WAYS))(
    'go to others first when the buyer %s, though their next answer is ready',
    async (way) => {
      const sale = await shop.createSale({ ...QUIZ, stock: 1 });
      const [holder, other] = await times(2, () => shop.node.enter(sale));
      const answered = async (buyer) => ({
        challengeId: (await shop.node.challenge(buyer, sale)).id,
        answer: '42',
      });
      const order = await buyAgain(holder, await answered(holder));
      const ready = await answered(holder);
      await WAYS[way](order, holder);
      await expect
        .poll(async () => outcomeOf(await buyAgain(holder, ready)), { interval: 100 })
        .toBe('RATE_LIMITED');
      const { retryAfterMs } = await buyAgain(holder, ready);
      expect(retryAfterMs).toBeGreaterThan(5000);
      expect(retryAfterMs).toBeLessThanOrEqual(15_000);
      expect(outcomeOf(await buyAgain(other, await answered(other)))).toBe('ORDER');
    },
  );

  it('can be bought again by that buyer once the others have had their chance', async () => {
    const { sale, buyer, order } = await heldOrder(shop, { stock: 1 });
    await shop.money.cancel(order, buyer);
    await skipWait(sale);
    await expect.poll(async () => outcomeOf(await buyAgain(buyer)), { interval: 100 }).toBe('ORDER');
  });

  it("are kept from the person's other accounts, but not from a buyer who changes to that size", async () => {
    const sale = await shop.createSale({ stock: [1, 1] });
    const [first, twin] = await times(2, () => shop.node.enter(sale, undefined, { claims: { phone: '1' } }));
    const partner = await shop.node.enter(sale);
    const orders = [
      await buyAgain(first),
      await buyAgain(partner, { lines: [{ itemId: sale.items[1].id }] }),
    ];
    await Promise.all([shop.money.cancel(orders[0], first), shop.money.cancel(orders[1], partner)]);
    await expect.poll(async () => outcomeOf(await buyAgain(twin)), { interval: 100 }).toBe('RATE_LIMITED');
    expect(outcomeOf(await buyAgain(partner))).toBe('ORDER');
  });

  it('do not add up: after others have ordered and cancelled, ample stock is still ample', async () => {
    const sale = await shop.createSale({ stock: 3 });
    const buyers = await times(4, () => shop.node.enter(sale));
    for (const buyer of buyers) await shop.money.cancel(await buyAgain(buyer), buyer);
    expect(outcomeOf(await buyAgain(buyers[3]))).toBe('ORDER');
  });

  it('do not hold back a buyer who changes size, finds ample stock, or whose order the shop cancelled', async () => {
    const sizes = await heldOrder(shop, { stock: [1, 1] });
    await shop.money.cancel(sizes.order, sizes.buyer);
    expect(outcomeOf(await buyAgain(sizes.buyer, { lines: [{ itemId: sizes.sale.items[1].id }] }))).toBe(
      'ORDER',
    );

    const ample = await heldOrder(shop, { stock: 2 });
    await shop.money.cancel(ample.order, ample.buyer);
    expect(outcomeOf(await buyAgain(ample.buyer))).toBe('ORDER');

    const byShop = await heldOrder(shop, { stock: 1, maxAbandonedHolds: 1 });
    await shop.money.cancel(byShop.order);
    await expect.poll(async () => outcomeOf(await buyAgain(byShop.buyer)), { interval: 100 }).toBe('ORDER');
  });
});

describe('maxAbandonedHolds', () => {
  it('is 3 by default, counts over the accounts of a person, and can be raised mid-sale', async () => {
    const sale = await shop.createSale({ stock: 100 });
    const accounts = await times(4, () => shop.node.enter(sale, undefined, { claims: { phone: '2' } }));
    const orders = [];
    for (const [n, way] of ['cancels', 'lets expire', 'cancels'].entries()) {
      orders.push(await shop.node.purchase(accounts[n]));
      await WAYS[way](orders[n], accounts[n]);
    }
    for (const account of accounts) expect(outcomeOf(await buyAgain(account))).toBe('LIMIT_REACHED');
    expect(await shop.node.purchase(accounts[0])).toMatchObject({ id: orders[0].id, status: 'CANCELLED' });
    await shop.updateSale(sale, { maxAbandonedHolds: 4 });
    expect(outcomeOf(await buyAgain(accounts[3]))).toBe('ORDER');
    expect(await shop.money.problems(sale)).toEqual([]);
  });

  it('does not count an expired order that is paid late', async () => {
    const { buyer, order } = await heldOrder(shop, { limitPerBuyer: 2, maxAbandonedHolds: 1 });
    await expire(shop, order);
    expect(outcomeOf(await buyAgain(buyer))).toBe('LIMIT_REACHED');
    expect((await shop.money.confirm(order)).outcome).toBe('APPLIED');
    expect(outcomeOf(await buyAgain(buyer))).toBe('ORDER');
  });

  it('keeps the buyer out of a fair line, even one that they are waiting in', async () => {
    const sale = await shop.createSale({
      admission: 'FAIR_LINE',
      stock: 1,
      limitPerBuyer: 2,
      maxAbandonedHolds: 1,
    });
    const [quitter] = await lineUp(shop.node, sale, [{}]);
    const order = await quitter.buyInTurn();
    expect((await quitter.join()).state).toBe('IN_LINE');
    const [next] = await lineUp(shop.node, sale, [{}]);
    await shop.money.cancel(order, quitter);
    await next.reach('GRANTED');
    expect((await quitter.access()).state).toBe('NOT_IN_LINE');
    expect((await quitter.join()).code).toBe('LIMIT_REACHED');
  });

  it('also limits the turns that a buyer may leave unused', async () => {
    const sale = await shop.createSale({ admission: 'FAIR_LINE', stock: 1, maxAbandonedHolds: 2 });
    const entrant = await entrantOf(shop.node, sale);
    for (let turn = 0; turn < 2; turn++) {
      await entrant.join();
      await entrant.reach('GRANTED');
      await entrant.leave();
    }
    expect((await entrant.join()).code).toBe('LIMIT_REACHED');
  });

  it('must be at least 1', async () => {
    const input = await shop.saleInput({ maxAbandonedHolds: 0 });
    expect(errorOf(await shop.node.sendAsAdmin(CREATE_SALE, { input })).field).toBe(
      'input.maxAbandonedHolds',
    );
  });
});
