import fc from 'fast-check';
import { expect, it } from 'vitest';
import { outcomeOf, times } from '../support/api.ts';
import { inMs, useShop } from '../support/shop.ts';

const shop = useShop({ FLASHGATE_RATE_LIMIT: '1000' });

const line = (sale, index, quantity) => ({ itemId: sale.items[index].id, quantity });

it('purchases, repeats and restocks agree with a plain model, in 100 random cases', async () => {
  const quantities = fc.array(fc.nat(3), { minLength: 2, maxLength: 2 }).filter(([a, b]) => a + b > 0);
  const step = fc.oneof(
    { weight: 9, arbitrary: fc.record({ buyer: fc.nat(3), key: fc.nat(2), quantities }) },
    { weight: 1, arbitrary: fc.record({ restock: fc.nat(1) }) },
  );
  const property = fc.asyncProperty(fc.array(step, { minLength: 25, maxLength: 25 }), async (steps) => {
    const sale = await shop.createSale({ stock: [2, 6], limitPerBuyer: 4 });
    const buyers = await times(4, () => shop.node.enter(sale));
    const model = { stock: [2, 6], free: [2, 6], held: [0, 0, 0, 0], orders: new Map() };
    const predict = ({ buyer, key, quantities }) => {
      const earlier = model.orders.get(`${buyer}:${key}`);
      if (earlier) return earlier === String(quantities) ? 'ORDER' : 'KEY_REUSED';
      if (model.held[buyer] + quantities[0] + quantities[1] > 4) return 'LIMIT_REACHED';
      if (quantities.some((units, item) => units > model.stock[item])) return 'SOLD_OUT';
      if (quantities.some((units, item) => units > model.free[item])) return 'ALL_HELD';
      model.orders.set(`${buyer}:${key}`, String(quantities));
      model.held[buyer] += quantities[0] + quantities[1];
      model.free = model.free.map((units, item) => units - quantities[item]);
      return 'ORDER';
    };
    for (const next of steps) {
      if ('restock' in next) {
        await shop.adjustStock(sale.items[next.restock], 1);
        model.stock[next.restock]++;
        model.free[next.restock]++;
        // A refusal may rest on counts that are 250 ms old.
        await shop.reach(inMs(260));
        continue;
      }
      const lines = next.quantities
        .map((units, item) => line(sale, item, units))
        .filter(({ quantity }) => quantity);
      const result = await shop.node.purchase(buyers[next.buyer], {
        lines,
        idempotencyKey: `key-${next.key}`,
      });
      expect(outcomeOf(result)).toBe(predict(next));
    }
    expect(await shop.remaining(sale)).toEqual(model.free);
  });
  // Side by side, since a case mostly waits.
  await times(10, (n) => fc.assert(property, { seed: 20_271 + n, numRuns: 10, endOnFailure: true }));
}, 180_000);
