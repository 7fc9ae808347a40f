import pg from 'pg';
import { describe, expect, it } from 'vitest';
import { countBy, outcomeOf, times } from '../../support/api.ts';
import { ADDRESS, expire, heldOrder, makeDue, stateOf } from '../../support/money.ts';
import { inMs, useShop } from '../../support/shop.ts';

const shop = useShop({ FLASHGATE_RATE_LIMIT: '1000' });

/** Found in the parameters of save_orders, and in nothing else that a node sends. */
const SAVE = 'row_version":';

const addApiNode = () => shop.addNode({ proxied: true, env: { FLASHGATE_ROLE: 'api' } });
const buyOne = async (sale) => shop.node.purchase(await shop.node.enter(sale));

/** Lets `call` read and decide on a node of its own, and runs `meanwhile` before its save reaches Postgres. */
async function interrupt(call, meanwhile) {
  const node = await addApiNode();
  const save = node.postgres.holdRequest(SAVE);
  const reply = call(node.money);
  const { release } = await save;
  await meanwhile();
  await release();
  return reply;
}

describe('a payment', () => {
  it("is saved while a purchase holds the sale's lock, and the counts are exact at once", async () => {
    const sale = await shop.createSale({ stock: 3 });
    const buyers = await times(3, () => shop.node.enter(sale));
    const orders = await times(3, (n) => shop.node.purchase(buyers[n]));
    await shop.money.credit(buyers[0], 500);
    const purchase = new pg.Client(shop.databaseUrl);
    await purchase.connect();
    await purchase.query(`BEGIN; SELECT FROM sales WHERE id = '${sale.id}' FOR NO KEY UPDATE;
      SELECT FROM sale_items WHERE sale_id = '${sale.id}' FOR NO KEY UPDATE`);
    const cancelling = shop.money.cancel(orders[2]);

    expect(stateOf(await shop.money.pay(buyers[0], orders[0]))).toBe('PAID');
    expect((await shop.money.confirm(orders[1])).outcome).toBe('APPLIED');
    const counts = (table) => shop.sql(`SELECT held, sold FROM ${table} WHERE sale_id = $1`, [sale.id]);
    expect([await counts('item_counts'), await shop.money.problems(sale)]).toEqual([
      [{ held: 1, sold: 2 }],
      [],
    ]);

    await purchase.end();
    expect(stateOf(await cancelling)).toBe('CANCELLED');
    await shop.money.refund(orders[1]);
    expect([await shop.remaining(sale), await shop.money.problems(sale)]).toEqual([[2], []]);
    await expect.poll(() => counts('sale_items'), { timeout: 10_000 }).toEqual([{ held: 0, sold: 1 }]);
    expect(await counts('item_counts')).toEqual([{ held: 0, sold: 1 }]);
  });

  it('is OUTCOME_UNKNOWN if the reply to its save is lost, and its repeat charges nothing more', async () => {
    const node = await addApiNode();
    const { buyer, order } = await heldOrder(shop);
    await shop.money.credit(buyer, 800);
    node.postgres.loseReply(SAVE);
    expect(stateOf(await node.money.pay(buyer, order))).toBe('OUTCOME_UNKNOWN');
    expect([stateOf(await node.money.pay(buyer, order)), await shop.money.balance(buyer)]).toEqual([
      'PAID',
      300,
    ]);
  });

  it('is not saved after its deadline', async () => {
    const { buyer, order } = await heldOrder(shop);
    await shop.money.credit(buyer, 500);
    const reply = await interrupt(
      (money) => money.pay(buyer, order),
      () => shop.reach(inMs(4000)),
    );
    expect(stateOf(reply)).toMatch(/UNAVAILABLE|OUTCOME_UNKNOWN/);
    expect([stateOf(await shop.money.order(order)), await shop.money.balance(buyer)]).toEqual(['HELD', 500]);
  });
});

describe('between its read and its save, a command blocks nobody, and notices', () => {
  it('that the order was cancelled', async () => {
    const { sale, order } = await heldOrder(shop);
    const payment = await interrupt(
      (money) => money.confirm(order),
      () => shop.money.cancel(order),
    );
    expect(payment).toMatchObject({ outcome: 'OWED_BACK', reason: 'CANCELLED' });
    expect([await shop.remaining(sale), await shop.money.problems(sale)]).toEqual([[10], []]);
  });

  it('that the wallet was emptied', async () => {
    const { sale, buyer, order } = await heldOrder(shop);
    await shop.money.credit(buyer, 500);
    const reply = await interrupt(
      (money) => money.pay(buyer, order),
      () => shop.money.debit(buyer, 1),
    );
    expect([stateOf(reply), stateOf(await shop.money.order(order))]).toEqual([
      'INSUFFICIENT_BALANCE',
      'HELD',
    ]);
    expect([await shop.money.balance(buyer), await shop.money.problems(sale)]).toEqual([499, []]);
  });

  it("that another buyer took a late payment's unit", async () => {
    const { sale, order } = await heldOrder(shop, { stock: 1 });
    await expire(shop, order);
    const payment = await interrupt(
      (money) => money.confirm(order),
      () => expect.poll(async () => outcomeOf(await buyOne(sale))).toBe('ORDER'),
    );
    expect([payment.reason, await shop.money.problems(sale)]).toEqual(['TOO_LATE', []]);
  });

  it('a write that did not raise the version', async () => {
    const { order } = await heldOrder(shop, { holdSeconds: 60 });
    await interrupt(
      (money) => money.setAddress(order, ADDRESS),
      () => shop.money.extend(order, 1, 'key'),
    );
    expect(stateOf(await shop.money.extend(order, 2, 'key'))).toBe('KEY_REUSED');
  });

  it('that the buyer was erased', async () => {
    const { sale, buyer, order } = await heldOrder(shop);
    await shop.money.credit(buyer, 500);
    await shop.money.pay(buyer, order);
    await shop.steer('endSale', sale);
    const refunded = await interrupt(
      (money) => money.refund(order),
      () => shop.money.erase(buyer),
    );
    expect(refunded.payments).toMatchObject([{ reason: 'WALLET_ERASED', amount: 500 }]);
    expect(await shop.sql('SELECT FROM wallets WHERE buyer_id = $1', [buyer.id])).toEqual([]);
  });

  it('that the sale was paused', async () => {
    const { sale, order } = await heldOrder(shop);
    await makeDue(shop, order, 10_000);
    const pausedAt = inMs(-30_000);
    const { payBy } = await interrupt(
      (money) => money.extend(order, 60),
      () => shop.sql('UPDATE sales SET paused_at = $2 WHERE id = $1', [sale.id, pausedAt]),
    );
    expect(Date.parse(payBy) - Date.parse(pausedAt)).toBe(60_000);
  });
});

it("charges one wallet for as many of a batch's orders as it can pay", async () => {
  const sale = await shop.createSale({ limitPerBuyer: 6 });
  const buyer = await shop.node.enter(sale);
  const orders = await times(6, (n) => shop.node.purchase(buyer, { idempotencyKey: `key-${n}` }));
  await shop.money.credit(buyer, 2200);
  const replies = await times(6, (n) => shop.money.pay(buyer, orders[n]));
  expect(countBy(replies.map(stateOf))).toEqual({ PAID: 4, INSUFFICIENT_BALANCE: 2 });
  expect([await shop.money.balance(buyer), await shop.money.problems(sale)]).toEqual([200, []]);
});
