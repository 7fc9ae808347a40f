import { expect, it, onTestFinished } from 'vitest';
import { queryOnce, throwawayDatabase } from '../../dist/load/support/nodes.js';
import { times } from '../support/api.ts';
import { lineUp } from '../support/line.ts';
import { stateOf } from '../support/money.ts';
import { CREATE_SALE, useShop } from '../support/shop.ts';

const shop = useShop();

it('opens no transaction to join, grant, leave, miss, buy, pay, cancel, refund or expire', async () => {
  // A deployment of its own, so that this node runs every job.
  const databaseUrl = await throwawayDatabase(shop.databaseUrl, onTestFinished);
  const node = await shop.addNode({ proxied: true, databaseUrl });
  const { money } = node;
  const { id: productId } = await money.call(
    'mutation { result: createProduct(input: { name: "Shoe" }) { id } }',
  );
  const input = await shop.saleInput({ admission: 'FAIR_LINE' });
  const items = input.items.map((item) => ({ ...item, productId }));
  const { createSale: sale } = await node.admin(CREATE_SALE, { input: { ...input, items } });

  node.postgres.forgetSent();
  const [leaves, misses, ...buyers] = await lineUp(node, sale, Array(6).fill({}));
  const orders = await times(4, (n) => buyers[n].buyInTurn());
  expect((await leaves.leave()).state).toBe('NOT_IN_LINE');
  await money.credit(buyers[0], 500);
  expect(stateOf(await money.pay(buyers[0], orders[0]))).toBe('PAID');
  expect(stateOf(await money.refund(orders[0]))).toBe('REFUNDED');
  expect((await money.confirm(orders[1])).outcome).toBe('APPLIED');
  expect(stateOf(await money.cancel(orders[2], buyers[2]))).toBe('CANCELLED');
  await queryOnce(
    databaseUrl,
    `UPDATE line_entries SET turn_ends_at = now() WHERE state = 'GRANTED';
    UPDATE orders SET pay_by = now() WHERE status = 'HELD'`,
  );
  await misses.reach('TURN_MISSED');
  await expect.poll(async () => stateOf(await money.order(orders[3]))).toBe('EXPIRED');
  expect((await money.confirm(orders[3])).outcome).toBe('APPLIED');

  // Every transaction that spans round trips in a sale starts with this lock.
  const transactions = () => node.postgres.timesSent('pg_advisory_xact_lock(payment_lock_key');
  expect([transactions(), await money.problems(sale)]).toEqual([0, []]);
  await node.admin(`mutation { pauseSale(saleId: "${sale.id}") { id } }`);
  expect(transactions()).toBe(1);
});
