import { describe, expect, it } from 'vitest';
import { planting } from '../../dist/load/chaos/planting.js';
import { countBy, outcomeOf, times } from '../support/api.ts';
import { endingsOf, gatherCrowd, orderIdsOf, QUIZ } from '../support/crowd.ts';
import { inMs, useShop } from '../support/shop.ts';

const shop = useShop();

const twoProcesses = (options) => times(2, () => shop.addNode({ ownProcess: true, ...options }));

async function rush(nodes, buyers, input) {
  const sale = await shop.createSale({ ...QUIZ, startsAt: inMs(600_000), ...input });
  const crowd = await gatherCrowd(nodes, sale, buyers, () => '42');
  await shop.updateSale(sale, { startsAt: inMs(200) });
  await crowd.rush();
  return { sale, crowd, problems: await shop.check(sale, orderIdsOf(crowd)) };
}

describe('a rush on two processes', () => {
  it('sells 100 units to exactly 100 of 5,000 buyers, all in Postgres', async () => {
    const { sale, crowd, problems } = await rush(await twoProcesses(), 5000, { stock: 100 });
    expect(endingsOf(crowd)).toEqual({ ORDER: 100, ALL_HELD: 4900 });
    expect((await shop.orderIds(sale)).sort()).toEqual(orderIdsOf(crowd).sort());
    expect(problems).toEqual([]);
    expect([...crowd.refusalCodes.keys()]).not.toContain('INVALID_CHALLENGE');
  }, 120_000);

  it('lets all win when there are as many buyers as units', async () => {
    const nodes = await twoProcesses();
    const sale = await shop.createSale({ stock: 100 });
    const buyers = await times(100, (index) => nodes[index % 2].enter(sale));
    const results = await times(100, (index) => nodes[index % 2].purchase(buyers[index]));
    expect(countBy(results.map(outcomeOf))).toEqual({ ORDER: 100 });
  });

  it('does not oversell with the gate removed, because Postgres guards again', async () => {
    const { crowd, problems } = await rush(await twoProcesses(planting(['no-gate'])), 600, {
      stock: [50, 50],
    });
    expect(endingsOf(crowd)).toEqual({ ORDER: 100, ALL_HELD: 500 });
    expect(problems).toEqual([]);
  });

  it('control: oversells with the guards removed', async () => {
    await shop.sql('ALTER TABLE sale_items DROP CONSTRAINT no_oversell');
    try {
      const { sale, crowd, problems } = await rush(
        await twoProcesses(planting(['no-gate', 'no-stock-check'])),
        600,
        {
          stock: 100,
        },
      );
      expect(crowd.orders.length).toBeGreaterThan(100);
      expect(problems).toEqual([
        `Item SKU-0 of sale ${sale.id} is oversold: ${crowd.orders.length} ordered of 100.`,
      ]);
    } finally {
      await shop.sql(
        'ALTER TABLE sale_items ADD CONSTRAINT no_oversell CHECK (held + sold <= stock) NOT VALID',
      );
    }
  });

  it('stays exact, and sells every unit, while Redis is emptied again and again', async () => {
    const nodes = await twoProcesses();
    const sale = await shop.createSale({ stock: [300, 300] });
    const crowd = await gatherCrowd(nodes, sale, 1500);
    const done = crowd.rush();
    let emptiedMidSale = 0;
    while (crowd.finished < 1500) {
      await shop.emptyRedis();
      if (crowd.orders.length > 0 && crowd.orders.length < 600) emptiedMidSale++;
    }
    await done;
    expect(emptiedMidSale).toBeGreaterThan(0);
    expect(endingsOf(crowd)).toEqual({ ORDER: 600, ALL_HELD: 900 });
    expect(await shop.check(sale, orderIdsOf(crowd))).toEqual([]);
  });

  it('stays exact while the admin adds and withdraws stock', async () => {
    const nodes = await twoProcesses();
    const sale = await shop.createSale({ stock: 900 });
    const crowd = await gatherCrowd(nodes, sale, 800);
    const done = crowd.rush();
    for (const units of [-50, 30, -20, 40]) await shop.adjustStock(sale.items[0], units);
    await done;
    expect(endingsOf(crowd)).toEqual({ ORDER: 800 });
    expect(await shop.remaining(sale)).toEqual([100]);
    expect(await shop.check(sale, orderIdsOf(crowd))).toEqual([]);
  });
});
