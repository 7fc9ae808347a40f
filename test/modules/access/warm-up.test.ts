import { expect, it } from 'vitest';
import { PuzzleStock } from '../../../dist/src/modules/challenges/puzzle-stock.js';
import { outcomeOf, times } from '../../support/api.ts';
import { inMs, useShop } from '../../support/shop.ts';

const shop = useShop();

it("runs the purchase's statements in the countdown, and changes nothing", async () => {
  const sale = await shop.createSale({ startsAt: inMs(4500) });
  const stored = () => shop.sql('SELECT * FROM sales WHERE id = $1', [sale.id]);
  const before = await stored();
  const sawStatement = async () =>
    (
      await shop.sql(
        "SELECT FROM pg_stat_activity WHERE datname = current_database() AND query LIKE '%prepared%AS placed' AND pid <> pg_backend_pid()",
      )
    ).length > 0;
  await expect.poll(sawStatement, { timeout: 4000, interval: 10 }).toBe(true);
  expect(await stored()).toEqual(before);
  expect(before[0].secret).toBeNull();

  await shop.updateSale(sale, { startsAt: inMs(100) });
  await shop.reach(inMs(150));
  const order = await shop.node.purchase(await shop.node.enter(sale));
  expect(outcomeOf(order)).toBe('ORDER');
  expect(await shop.check(sale, [order.id])).toEqual([]);
});

it('keeps a bounded stock of puzzles, and gives out each once', async () => {
  let made = 0;
  const stock = new PuzzleStock(async (seeds) => seeds.map(() => made++));
  const settled = () => new Promise(setImmediate);
  stock.keep(1_000_000);
  await settled();
  expect(made).toBe(20_000);

  stock.keep(1);
  const taken = await times(19_000, () => stock.take(0, true));
  expect(made).toBe(20_000);
  expect(new Set(taken.map(({ seed }) => seed.toString('hex'))).size).toBe(19_000);

  stock.keep(0);
  expect((await stock.take(0, true)).content).toBe(20_000);
});

it('refuses an urgent call for a puzzle when many are waiting', () => {
  const stock = new PuzzleStock(() => new Promise(() => {}));
  for (let n = 0; n < 300; n++) stock.take(0, false);
  expect(() => stock.take(0, true)).toThrow('No puzzle is ready.');
});
