import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { CONNECTIONS_PER_PROCESS } from '../../dist/src/infra/stores.js';
import { newBuyer, times } from '../support/api.ts';
import { ADDRESS, expire, heldOrder, SET_DEFAULT } from '../support/money.ts';
import { useShop } from '../support/shop.ts';

const shop = useShop();

it("sells, takes payments and expires holds on 8 connections, while the admin's and buyers' other calls are stuck", async () => {
  const { sale, order } = await heldOrder(shop);
  const buyers = await times(20, () => newBuyer());
  const buyer = await shop.node.enter(sale);
  const locker = new pg.Client(shop.databaseUrl);
  await locker.connect();
  onTestFinished(() => locker.end());
  // This mode blocks only writes to the tables.
  await locker.query('BEGIN; LOCK default_addresses, products IN SHARE MODE');

  const stuck = Promise.all([
    times(20, (n) => shop.node.send(SET_DEFAULT, { address: ADDRESS }, buyers[n].jwt)),
    times(20, () => shop.node.admin('mutation { createProduct(input: { name: "Hat" }) { id } }')),
  ]);
  const sessions = () =>
    shop.sql(
      "SELECT wait_event FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'flashgate'",
    );
  await expect
    .poll(async () => (await sessions()).filter((one) => one.wait_event === 'relation'))
    .toHaveLength(3);

  expect((await shop.money.confirm(await shop.node.purchase(buyer))).outcome).toBe('APPLIED');
  await expire(shop, order);
  expect((await fetch(`${shop.node.origin}/readyz`)).status).toBe(200);
  expect((await sessions()).length).toBeLessThanOrEqual(CONNECTIONS_PER_PROCESS);
  expect(CONNECTIONS_PER_PROCESS).toBe(8);

  await locker.query('COMMIT');
  const [, products] = await stuck;
  expect(new Set(products.map(({ createProduct }) => createProduct.id)).size).toBe(20);
});
