import pg from 'pg';
import { describe, expect, it } from 'vitest';
import { countBy, errorOf, newBuyer, outcomeOf, times } from '../../support/api.ts';
import { CONFIRM, expire, heldOrder, makeDue, onOrder, REFUND, stateOf } from '../../support/money.ts';
import { inMs, useShop } from '../../support/shop.ts';

const shop = useShop({ FLASHGATE_RATE_LIMIT: '1000' });

const eventsOf = (order) => order.history.map(({ event, actor }) => `${event} ${actor}`);
const buyOne = async (sale, node = shop.node) => node.purchase(await node.enter(sale));
const threeUnits = (sale) => ({
  lines: [{ itemId: sale.items[0].id, quantity: 2 }, { itemId: sale.items[1].id }],
});

describe('paying from the wallet', () => {
  it('charges once however often it is repeated, and turns ALL_HELD into SOLD_OUT', async () => {
    const { sale, buyer, order } = await heldOrder(shop, { stock: 1 });
    expect(outcomeOf(await buyOne(sale))).toBe('ALL_HELD');
    expect(stateOf(await shop.money.pay(buyer, order))).toBe('INSUFFICIENT_BALANCE');
    await shop.money.credit(buyer, 500);
    const replies = await times(10, () => shop.money.pay(buyer, order));
    expect(replies).toEqual(Array(10).fill(await shop.money.order(order)));
    expect(replies[0]).toMatchObject({ status: 'PAID', version: 2, payBy: null, paidFromWallet: true });
    expect(await shop.money.balance(buyer)).toBe(0);
    expect(stateOf(await shop.money.cancel(order))).toBe('ORDER_CLOSED');
    await expect.poll(async () => outcomeOf(await buyOne(sale))).toBe('SOLD_OUT');
  });

  it('is refused past the deadline, even before the order has been swept', async () => {
    const { buyer, order } = await heldOrder(shop);
    await shop.money.credit(buyer, 500);
    await makeDue(shop, order);
    expect(stateOf(await shop.money.pay(buyer, order))).toBe('ORDER_CLOSED');
    expect([(await shop.money.order(order)).status, await shop.money.balance(buyer)]).toEqual([
      'EXPIRED',
      500,
    ]);
  });

  it("is NOT_FOUND for somebody else's order, as is cancelling", async () => {
    const { order } = await heldOrder(shop);
    for (const field of ['payOrder', 'cancelOrder']) {
      expect(errorOf(await shop.node.send(onOrder(field), order, (await newBuyer()).jwt)).code).toBe(
        'NOT_FOUND',
      );
    }
  });
});

describe('cancelling', () => {
  it('gives stock and allowance back once, and the repeated purchase is the same order, CANCELLED', async () => {
    const { sale, buyer, order } = await heldOrder(shop, { stock: 1 });
    const replies = await times(10, (index) => shop.money.cancel(order, index % 2 ? buyer : undefined));
    expect(countBy(replies.map(({ status, version }) => `${status} ${version}`))).toEqual({
      'CANCELLED 2': 10,
    });
    expect(await shop.remaining(sale)).toEqual([1]);
    await expect
      .poll(async () => outcomeOf(await shop.node.purchase(buyer, { idempotencyKey: 'again' })))
      .toBe('ORDER');
    expect(outcomeOf(await buyOne(sale))).toBe('ALL_HELD');
    expect(await shop.node.purchase(buyer)).toMatchObject({ id: order.id, status: 'CANCELLED' });
  });

  it('closes an expired order for good, if the admin asks', async () => {
    const { sale, buyer, order } = await heldOrder(shop, { stock: 1 });
    await expire(shop, order);
    expect(stateOf(await shop.money.cancel(order, buyer))).toBe('ORDER_CLOSED');
    const [cancelled, repeat] = await times(2, () => shop.money.cancel(order));
    expect([eventsOf(cancelled), repeat]).toEqual([
      ['ORDER_CREATED BUYER', 'ORDER_EXPIRED SYSTEM', 'ORDER_CANCELLED ADMIN'],
      cancelled,
    ]);
    expect((await shop.money.confirm(order)).reason).toBe('CANCELLED');
    expect([await shop.remaining(sale), await shop.money.problems(sale)]).toEqual([[1], []]);
  });

  it('lets the buyer order again after Redis fails over to a stale replica', async () => {
    const { sale, buyer, order } = await heldOrder(shop, { stock: 1 });
    const key = `${shop.keyPrefix}{${sale.id}}:gate`;
    await expect.poll(() => shop.redis.hkeys(key)).toHaveLength(2);
    const stale = await shop.redis.hgetall(key);
    await shop.money.cancel(order);
    await shop.redis.hset(key, stale);
    expect(outcomeOf(await shop.node.purchase(buyer, { idempotencyKey: 'again' }))).toBe('ORDER');
  });

  it('frees a unit although a node read "none free", paused, and wrote that afterwards', async () => {
    const node = await shop.addNode({ proxied: true });
    const sale = await shop.createSale({ stock: 1 });
    const settle = node.redis.holdRequest('claim:\r\n$1\r\n2\r\n');
    const order = await buyOne(sale, node);
    const { release } = await settle;
    await shop.money.cancel(order);
    await release();
    await shop.reach(inMs(1000));
    expect(outcomeOf(await buyOne(sale, node))).toBe('ORDER');
  });

  it('never tells the winner of a returned unit "sold out" on a node that had not heard', async () => {
    const other = await shop.addNode();
    const { sale, order } = await heldOrder(shop, { stock: 1 });
    const [loser, winner] = await times(2, () => other.enter(sale));
    expect(outcomeOf(await other.purchase(loser))).toBe('ALL_HELD');
    const { updatedAt } = await shop.money.cancel(order);
    await expect.poll(async () => outcomeOf(await shop.node.purchase(winner))).toBe('ORDER');
    const won = await other.purchase(winner);
    expect(Date.parse(won.createdAt) - Date.parse(updatedAt)).toBeGreaterThanOrEqual(250);
  });
});

describe('expiry', () => {
  it('puts the units back within 2 s, on every node, and tells the buyer', async () => {
    const other = await shop.addNode();
    const { sale, buyer, order } = await heldOrder(shop, { stock: 1, holdSeconds: 2 });
    const feed = other.watch(
      `subscription { orderUpdates(saleId: "${sale.id}") { status updatedAt address { city } } }`,
      {},
      buyer.jwt,
    );
    expect(outcomeOf(await buyOne(sale, other))).toBe('ALL_HELD');
    await expect.poll(() => feed.events.map(stateOf)).toEqual(['HELD', 'EXPIRED']);
    expect(Date.parse(feed.last().updatedAt) - Date.parse(order.payBy)).toSatisfy(
      (lateMs) => lateMs >= 0 && lateMs < 2000,
    );
    expect(eventsOf(await shop.money.order(order))).toEqual(['ORDER_CREATED BUYER', 'ORDER_EXPIRED SYSTEM']);
    await shop.reach(inMs(1000));
    expect(outcomeOf(await buyOne(sale, other))).toBe('ORDER');
  });

  it('does not depend on the process that took the order', async () => {
    const node = await shop.addNode({ ownProcess: true });
    const sale = await shop.createSale({ holdSeconds: 1 });
    await buyOne(sale, node);
    await node.kill('SIGKILL');
    await expect.poll(() => shop.remaining(sale)).toEqual([10]);
  });

  it('stands still during a pause, in which the order can still be paid', async () => {
    const sale = await shop.createSale({ holdSeconds: 2 });
    const [waits, pays] = await times(2, () => buyOne(sale));
    await shop.steer('pauseSale', sale);
    await shop.reach(Date.parse(pays.payBy) + 600);
    expect((await shop.money.confirm(pays)).order.history).toHaveLength(2);
    await shop.steer('resumeSale', sale);
    expect((await shop.money.order(waits)).status).toBe('HELD');
    await expect
      .poll(async () => eventsOf(await shop.money.order(waits)))
      .toEqual(['ORDER_CREATED BUYER', 'ORDER_HOLD_EXTENDED ADMIN', 'ORDER_EXPIRED SYSTEM']);
  });

  it('is put off once for each key', async () => {
    const { order } = await heldOrder(shop, { holdSeconds: 60 });
    const extended = await shop.money.extend(order, 300, 'card-check');
    expect(await shop.money.extend(order, 300, 'card-check')).toEqual(extended);
    expect(stateOf(await shop.money.extend(order, 301, 'card-check'))).toBe('KEY_REUSED');
    await shop.money.confirm(order);
    expect(stateOf(await shop.money.extend(order, 300, 'card-check'))).toBe('PAID');
  });

  it('is not put off by the repeat of a call that moved nothing', async () => {
    const { order } = await heldOrder(shop, { holdSeconds: 60 });
    const before = await shop.money.order(order);
    expect(await shop.money.extend(order, 45, 'card-check')).toEqual(before);
    await makeDue(shop, order, 30_000);
    const later = await shop.money.order(order);
    expect(await shop.money.extend(order, 45, 'card-check')).toEqual(later);
    expect(stateOf(await shop.money.extend(order, 46, 'card-check'))).toBe('KEY_REUSED');
    await shop.money.confirm(order);
    expect(stateOf(await shop.money.extend(order, 45, 'card-check'))).toBe('PAID');
  });

  it("in one sale is not held up by another's stuck lock", async () => {
    const [stuck, free] = await times(2, () => heldOrder(shop));
    const locker = new pg.Client(shop.databaseUrl);
    await locker.connect();
    await locker.query(`BEGIN; SELECT FROM sales WHERE id = '${stuck.sale.id}' FOR NO KEY UPDATE`);
    await makeDue(shop, stuck.order);
    const waiters = () =>
      shop.sql(
        "SELECT query_start FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()",
      );
    await expect.poll(waiters).toHaveLength(1);
    const before = await waiters();
    await expire(shop, free.order);
    expect(await waiters()).toEqual(before);
    await locker.end();
    await expire(shop, stuck.order);
  });

  it('can be put off by the shop, by 30 minutes in all', async () => {
    const { order } = await heldOrder(shop, { holdSeconds: 60 });
    const addedMs = async (seconds) =>
      Date.parse((await shop.money.extend(order, seconds)).payBy) - Date.parse(order.payBy);
    expect(await addedMs(10)).toBe(0);
    expect(await addedMs(120)).toSatisfy((ms) => ms >= 60_000 && ms < 90_000);
    await addedMs(1800);
    // As if the card check had gone on until the deadline was near again.
    await makeDue(shop, order, 20_000);
    const { payBy } = await shop.money.extend(order, 1800);
    expect(Date.parse(payBy) - Date.now()).toBeLessThan(80_000);
    expect((await shop.money.extend(order, 1800)).payBy).toBe(payBy);
    expect(
      errorOf(await shop.node.sendAsAdmin(onOrder('extendHold', 'seconds: 1801, idempotencyKey: "k"'), order))
        .field,
    ).toBe('seconds');
    await makeDue(shop, order);
    expect(stateOf(await shop.money.extend(order, 60))).toBe('ORDER_CLOSED');
  });
});

describe('pay, cancel and expiry raced on one order', () => {
  it('have one winner, and stock and money move once', async () => {
    const nodes = await times(2, () => shop.addNode({ ownProcess: true }));
    const sale = await shop.createSale({ stock: 90 });
    const buyers = await times(90, () => shop.node.enter(sale));
    await times(90, (index) => shop.money.credit(buyers[index], 500));
    const orders = await times(90, (index) => shop.node.purchase(buyers[index]));
    const endings = [];
    for (const [index, order] of orders.entries()) {
      const buyer = buyers[index];
      await makeDue(shop, order, [-1, 8, 60_000][index % 3]);
      const paying = nodes[index % 2].money.pay(buyer, order);
      // Paying has more steps, so it is sometimes given a start.
      for (let i = 0; i < (index % 5) * 3; i++) await shop.node.ask('{ serverTime }');
      const [paid, cancelled] = await Promise.all([
        paying,
        nodes[1 - (index % 2)].money.cancel(order, buyer),
      ]);
      const { status, history } = await shop.money.order(order);
      expect([stateOf(paid), stateOf(cancelled)]).toEqual(
        ['PAID', 'CANCELLED'].map((won) => (status === won ? won : 'ORDER_CLOSED')),
      );
      expect([history.length, await shop.money.balance(buyer)]).toEqual([2, status === 'PAID' ? 0 : 500]);
      endings.push(status);
    }
    expect(new Set(endings)).toEqual(new Set(['PAID', 'CANCELLED', 'EXPIRED']));
    expect(await shop.remaining(sale)).toEqual([90 - (countBy(endings).PAID ?? 0)]);
    expect(await shop.money.problems(sale)).toEqual([]);
  });
});

describe("the provider's payments", () => {
  it('have one effect however often and wherever a notice is delivered', async () => {
    const nodes = [shop.node, await shop.addNode()];
    const { sale, order } = await heldOrder(shop);
    const notice = { reference: `pi_${order.id}`, extraAmount: 80 };
    const replies = await times(10, (index) => nodes[index % 2].money.confirm(order, notice));
    expect(replies).toEqual(Array(10).fill(replies[0]));
    expect(replies[0]).toMatchObject({
      outcome: 'APPLIED',
      order: { status: 'PAID', version: 2, paidFromWallet: false, payments: [notice] },
    });
    expect(await shop.money.problems(sale)).toEqual([]);
  });

  it('refuse a reference with another amount, or for two orders at once', async () => {
    const [one, two] = await times(2, () => heldOrder(shop));
    const send = ({ order }, more) =>
      shop.node.sendAsAdmin(CONFIRM, {
        input: { orderId: order.id, reference: `pi_${one.order.id}`, currency: 'USD', amount: 500, ...more },
      });
    const replies = await Promise.all([send(one), send(two)]);
    expect(replies.filter((reply) => reply.errors).map(errorOf)).toMatchObject([
      { code: 'BAD_USER_INPUT', field: 'input.reference' },
    ]);
    for (const either of [one, two])
      expect(errorOf(await send(either, { amount: 501 })).field).toBe('input.reference');
    expect(errorOf(await send({ order: { id: 'junk' } }))).toMatchObject({
      code: 'NOT_FOUND',
      field: 'input.orderId',
    });
  });

  it('revive an expired order if stock and limit allow, even after the sale', async () => {
    const { sale, order } = await heldOrder(shop, { stock: 1 });
    await expire(shop, order);
    await shop.steer('endSale', sale);
    const { outcome, order: revived } = await shop.money.confirm(order);
    expect([outcome, ...eventsOf(revived)]).toEqual([
      'APPLIED',
      'ORDER_CREATED BUYER',
      'ORDER_EXPIRED SYSTEM',
      'ORDER_PAID ADMIN',
    ]);
    expect(await shop.remaining(sale)).toEqual([0]);
    expect(await shop.money.problems(sale)).toEqual([]);
  });

  it('may give the currency in any case, also in a repeat', async () => {
    const { order } = await heldOrder(shop);
    const confirm = (currency) => shop.money.confirm(order, { reference: `pi_${order.id}`, currency });
    const first = await confirm('usd');
    expect(first).toMatchObject({ outcome: 'APPLIED', order: { payments: [{ currency: 'USD' }] } });
    expect([await confirm('usd'), await confirm('USD')]).toEqual([first, first]);
  });

  it('revive no order of a blocked buyer, even before the node has heard of the block', async () => {
    const [swept, overdue, held] = await times(3, () => heldOrder(shop, { stock: 1 }));
    await expire(shop, swept.order);
    await shop.money.block(swept.buyer);
    await shop.money.block(held.buyer);
    await shop.sql("INSERT INTO blocks (kind, value, reason) VALUES ('BUYER', $1, '')", [overdue.buyer.id]);
    await makeDue(shop, overdue.order);
    for (const { sale, order } of [overdue, swept]) {
      expect(await shop.money.confirm(order)).toMatchObject({
        outcome: 'OWED_BACK',
        reason: 'BUYER_BLOCKED',
        order: { status: 'EXPIRED' },
      });
      expect(await shop.remaining(sale)).toEqual([1]);
    }
    expect((await shop.money.confirm(held.order)).outcome).toBe('APPLIED');
    await shop.money.unblock(swept.buyer);
    expect((await shop.money.confirm(swept.order)).outcome).toBe('APPLIED');
  });

  it('revive only as many late orders as there are units', async () => {
    const sale = await shop.createSale({ stock: 6 });
    const orders = await times(6, () => buyOne(sale));
    await times(6, (index) => expire(shop, orders[index]));
    await shop.adjustStock(sale.items[0], -4);
    const payments = await times(6, (index) => shop.money.confirm(orders[index]));
    expect(countBy(payments.map(({ reason }) => reason ?? 'APPLIED'))).toEqual({ APPLIED: 2, TOO_LATE: 4 });
  });

  it('are never dropped: what cannot be applied is OWED_BACK, and listed until it is settled', async () => {
    const owed = async (order, more) => {
      const before = await shop.money.order(order);
      const payment = await shop.money.confirm(order, more);
      expect(payment).toMatchObject({
        outcome: 'OWED_BACK',
        order: { status: before.status, version: before.version + 1 },
      });
      return payment;
    };
    const [wrong, twice, cancelled, atLimit] = await times(4, () => heldOrder(shop));
    const applied = await shop.money.confirm(twice.order);
    await shop.money.cancel(cancelled.order);
    await expire(shop, atLimit.order);
    await shop.node.purchase(atLimit.buyer, { idempotencyKey: 'again' });
    const payments = [
      await owed(wrong.order, { amount: 499 }),
      await owed(wrong.order, { currency: 'EUR' }),
      await owed(twice.order),
      await owed(cancelled.order),
      await owed(atLimit.order),
    ];
    expect(payments.map(({ reason }) => reason)).toEqual([
      'WRONG_AMOUNT',
      'WRONG_AMOUNT',
      'ALREADY_PAID',
      'CANCELLED',
      'TOO_LATE',
    ]);

    const listed = async () =>
      (
        await shop.money.call(
          '{ result: payments(outcome: OWED_BACK, settled: false, first: 5) { nodes { id order { id } } } }',
        )
      ).nodes;
    expect(await listed()).toEqual(
      payments.map(({ id, order }) => ({ id, order: { id: order.id } })).reverse(),
    );
    const settle = ({ id }) =>
      shop.node.sendAsAdmin(`mutation { settlePayment(paymentId: "${id}") { settledAt order { version } } }`);
    const settled = await settle(payments[4]);
    expect(settled.data.settlePayment.settledAt).not.toBeNull();
    expect(await settle(payments[4])).toEqual(settled);
    expect((await listed())[0].id).toBe(payments[3].id);
    expect(errorOf(await settle(applied)).field).toBe('paymentId');
    expect(await shop.money.problems()).toEqual([]);
  });
});

describe('refunds', () => {
  it('cover some units or the rest, go back to the wallet, and restock only if asked', async () => {
    const { sale, buyer, order } = await heldOrder(shop, { stock: [5, 5], limitPerBuyer: 3 }, threeUnits);
    expect(stateOf(await shop.money.refund(order))).toBe('ORDER_CLOSED');
    await shop.money.credit(buyer, 1500);
    await shop.money.pay(buyer, order);
    const books = async () => [await shop.money.balance(buyer), ...(await shop.remaining(sale))];

    const damaged = { key: 'damaged', restock: false, lines: [{ itemId: sale.items[0].id, quantity: 1 }] };
    expect(countBy((await times(5, () => shop.money.refund(order, damaged))).map(stateOf))).toEqual({
      PAID: 5,
    });
    expect(await books()).toEqual([500, 3, 4]);
    for (const change of [{ restock: true }, { lines: null }])
      expect(stateOf(await shop.money.refund(order, { ...damaged, ...change }))).toBe('KEY_REUSED');
    for (const [field, line] of [
      ['lines[0].quantity', { itemId: sale.items[0].id, quantity: 2 }],
      ['lines[0].itemId', { itemId: 'junk' }],
    ]) {
      expect(
        errorOf(
          await shop.node.sendAsAdmin(REFUND, { id: order.id, restock: true, key: 'bad', lines: [line] }),
        ).field,
      ).toBe(field);
    }

    for (let round = 0; round < 2; round++)
      expect(stateOf(await shop.money.refund(order, { key: 'rest' }))).toBe('REFUNDED');
    expect(await books()).toEqual([1500, 4, 5]);
    expect(stateOf(await shop.money.refund(order))).toBe('ORDER_CLOSED');
    expect((await shop.money.pay(buyer, order)).refunds.map(({ amount }) => amount)).toEqual([500, 1000]);
    expect(outcomeOf(await shop.node.purchase(buyer, { ...threeUnits(sale), idempotencyKey: 'again' }))).toBe(
      'ORDER',
    );
    expect(await shop.money.problems(sale)).toEqual([]);
  });

  it("of a provider's payment leave the wallet alone", async () => {
    const { buyer, order } = await heldOrder(shop);
    await shop.money.confirm(order);
    expect(stateOf(await shop.money.pay(buyer, order))).toBe('ORDER_CLOSED');
    expect([stateOf(await shop.money.refund(order)), await shop.money.balance(buyer)]).toEqual([
      'REFUNDED',
      0,
    ]);
  });
});
