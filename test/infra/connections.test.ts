import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { outcomeOf } from '../support/api.ts';
import { heldOrder } from '../support/money.ts';
import { useShop } from '../support/shop.ts';

const shop = useShop();

/** Runs `sql` in a transaction that stays open, and returns a function that ends it. */
async function keepLocked(sql) {
  const client = new pg.Client(shop.databaseUrl);
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`BEGIN; ${sql}`);
  return () => client.query('ROLLBACK');
}

const waiting = async () =>
  (
    await shop.sql(
      "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
    )
  ).length;

it('sells in other sales while every kind of call waits for one locked sale', async () => {
  const { sale, buyer, order } = await heldOrder(shop);
  const unpaid = await shop.node.purchase(await shop.node.enter(sale));
  const [late, other] = [await shop.node.enter(sale), await shop.node.enter(await shop.createSale())];
  const unlock = await keepLocked(`
    SELECT pg_advisory_xact_lock(hashtextextended(id::text, key)) FROM sales, generate_series(0, 1) key WHERE id = '${sale.id}'`);
  const blocked = Promise.allSettled([
    shop.node.purchase(late),
    shop.node.purchase(buyer, { token: 'forged', idempotencyKey: 'second' }),
    shop.money.cancel(order),
    shop.money.confirm(unpaid),
  ]);
  await expect.poll(waiting).toBeGreaterThanOrEqual(3);
  expect([outcomeOf(await shop.node.purchase(other)), await waiting()]).toEqual(['ORDER', 3]);
  await unlock();
  await blocked;
});

it('pauses a sale while slow reports use all of their connections', async () => {
  const sale = await shop.createSale();
  const unlock = await keepLocked('LOCK TABLE payments');
  const reports = Promise.all([1, 2].map(() => shop.node.admin('{ payments { nextCursor } }')));
  await expect.poll(waiting).toBe(2);
  expect(await shop.steer('pauseSale', sale)).toBe('PAUSED');
  await unlock();
  await reports;
});
