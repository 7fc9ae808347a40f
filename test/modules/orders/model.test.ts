import fc from 'fast-check';
import { expect, it } from 'vitest';
import { times } from '../../support/api.ts';
import { makeDue, stateOf } from '../../support/money.ts';
import { inMs, useShop } from '../../support/shop.ts';

const shop = useShop({ FLASHGATE_RATE_LIMIT: '1000' });

const PRICE = 5;
const STOCK = 5;
const LIMIT = 3;
const BUYERS = 3;
const MAX_ABANDONED = 2;

/** The rules as the docs give them, with no counters: everything is counted from the list of orders. */
class Model {
  orders = [];
  balances = Array(BUYERS).fill(0);

  constructor(paysFromWallet) {
    this.paysFromWallet = paysFromWallet;
  }

  sum(count) {
    return this.orders.reduce((total, order) => total + count(order), 0);
  }

  get held() {
    return this.sum((order) => (order.status === 'HELD' ? order.units : 0));
  }

  get free() {
    return (
      STOCK -
      this.held -
      this.sum((order) => (['PAID', 'REFUNDED'].includes(order.status) ? order.units - order.restocked : 0))
    );
  }

  obstacle(buyer, units) {
    const owned = this.sum((order) =>
      order.buyer === buyer && ['HELD', 'PAID'].includes(order.status) ? order.units - order.refunded : 0,
    );
    if (owned + units > LIMIT) return 'LIMIT_REACHED';
    if (units > this.free) return units > this.free + this.held ? 'SOLD_OUT' : 'ALL_HELD';
  }

  move(buyer, amount) {
    if (this.balances[buyer] + amount < 0) return 'INSUFFICIENT_BALANCE';
    this.balances[buyer] += amount;
  }

  purchase(buyer, units) {
    const abandoned = this.sum((order) => Number(order.buyer === buyer && order.isAbandoned === true));
    if (abandoned >= MAX_ABANDONED) return 'LIMIT_REACHED';
    const refusal =
      this.obstacle(buyer, units) ?? (this.paysFromWallet ? this.move(buyer, -units * PRICE) : undefined);
    if (refusal) return refusal;
    this.orders.push({
      buyer,
      units,
      status: this.paysFromWallet ? 'PAID' : 'HELD',
      byWallet: this.paysFromWallet,
      refunded: 0,
      restocked: 0,
    });
    return this.orders.at(-1).status;
  }

  pay(order) {
    if (order.byWallet) return order.status;
    if (order.status !== 'HELD') return 'ORDER_CLOSED';
    return (
      this.move(order.buyer, -order.units * PRICE) ??
      Object.assign(order, { status: 'PAID', byWallet: true }).status
    );
  }

  confirm(order, isRightAmount) {
    const isPayable =
      order.status === 'HELD' || (order.status === 'EXPIRED' && !this.obstacle(order.buyer, order.units));
    if (!isPayable || !isRightAmount) return 'OWED_BACK';
    Object.assign(order, { status: 'PAID', isAbandoned: false });
    return 'APPLIED';
  }

  cancel(order) {
    if (['HELD', 'EXPIRED'].includes(order.status)) order.status = 'CANCELLED';
    return order.status === 'CANCELLED' ? order.status : 'ORDER_CLOSED';
  }

  refundOne(order, restock) {
    if (order.status !== 'PAID') return 'ORDER_CLOSED';
    if (order.byWallet) this.move(order.buyer, PRICE);
    order.restocked += Number(restock);
    if (++order.refunded === order.units) order.status = 'REFUNDED';
    return order.status;
  }
}

const step = fc.record({
  action: fc.constantFrom(
    'purchase',
    'purchase',
    'purchase',
    'credit',
    'credit',
    'debit',
    'pay',
    'pay',
    'confirm',
    'confirm',
    'cancel',
    'expire',
    'expire',
    'refund',
    'refund',
  ),
  pick: fc.nat(59),
  size: fc.integer({ min: 1, max: 2 }),
  flag: fc.boolean(),
});

async function play(paysFromWallet, steps, seen) {
  const { money, node } = shop;
  const checkout = paysFromWallet ? 'PAY_FROM_WALLET' : 'HOLD_THEN_PAY';
  const sale = await shop.createSale({
    checkout,
    price: PRICE,
    stock: STOCK,
    limitPerBuyer: LIMIT,
    maxAbandonedHolds: MAX_ABANDONED,
  });
  const buyers = await times(BUYERS, () => node.enter(sale));
  const lines = (quantity) => [{ itemId: sale.items[0].id, quantity }];
  const model = new Model(paysFromWallet);
  const orders = [];
  let changedAtMs = 0;

  for (const [turn, { action, pick, size, flag }] of steps.entries()) {
    const who = pick % BUYERS;
    const which = orders.length - 1 - (pick % Math.min(orders.length, 3));
    const [order, modelled] = [orders[which], model.orders[which]];
    /** Each gives what the server said, and what the model says. */
    const actions = {
      credit: async () => [(await money.credit(buyers[who], size * 7)).code, model.move(who, size * 7)],
      debit: async () => [(await money.debit(buyers[who], size * 3)).code, model.move(who, size * -3)],
      async purchase() {
        const send = () => node.purchase(buyers[who], { lines: lines(size), idempotencyKey: `key-${turn}` });
        let result = await send();
        // A refusal for stock may rest on counts that are 250 ms old.
        if (/ALL_HELD|SOLD_OUT/.test(result.code) && Date.now() < changedAtMs + 1000)
          result = await shop.reach(inMs(260)).then(send);
        if (result.id) orders.push(result);
        return [stateOf(result), model.purchase(who, size)];
      },
      ...(order && {
        pay: async () => [stateOf(await money.pay(buyers[modelled.buyer], order)), model.pay(modelled)],
        confirm: async () => [
          (await money.confirm(order, { amount: order.total + Number(pick < 10) })).outcome,
          model.confirm(modelled, pick >= 10),
        ],
        cancel: async () => [stateOf(await money.cancel(order)), model.cancel(modelled)],
        refund: async () => [
          stateOf(await money.refund(order, { lines: lines(1), restock: flag })),
          model.refundOne(modelled, flag),
        ],
        async expire() {
          await makeDue(shop, order);
          // Any command finds it overdue, which saves waiting for the sweep.
          await money.extend(order, 1);
          // The model has no time, so the wait in which other buyers come first is skipped.
          await shop.sql('UPDATE holdings SET others_first_until = NULL');
          if (modelled.status === 'HELD') Object.assign(modelled, { status: 'EXPIRED', isAbandoned: true });
          return [(await money.order(order)).status, modelled.status];
        },
      }),
    };
    if (!actions[action]) continue;
    const [actual, predicted] = await actions[action]();
    expect([turn, action, actual]).toEqual([turn, action, predicted]);
    seen.add(`${action} ${actual}`);
    if (order && !/credit|debit/.test(action)) changedAtMs = Date.now();
  }

  expect(await shop.remaining(sale)).toEqual([model.free]);
  expect(await times(BUYERS, (index) => money.balance(buyers[index]))).toEqual(model.balances);
  expect(await times(orders.length, async (index) => (await money.order(orders[index])).status)).toEqual(
    model.orders.map(stateOf),
  );
  expect(await money.problems(sale)).toEqual([]);
}

it('agrees with a plain model over random purchases, payments, cancellations, expiries and refunds', async () => {
  const seen = new Set();
  const steps = fc.array(step, { minLength: 50, maxLength: 50 });
  await fc.assert(
    fc.asyncProperty(fc.nat(2), steps, (kind, list) => play(kind === 0, list, seen)),
    { seed: 31_337, numRuns: 12, endOnFailure: true, unbiased: true },
  );
  const paths = [
    'purchase PAID',
    'purchase ALL_HELD',
    'purchase SOLD_OUT',
    'purchase LIMIT_REACHED',
    'pay INSUFFICIENT_BALANCE',
    'confirm APPLIED',
    'confirm OWED_BACK',
    'refund PAID',
    'refund REFUNDED',
    'expire EXPIRED',
  ];
  expect([...seen]).toEqual(expect.arrayContaining(paths));
}, 120_000);
