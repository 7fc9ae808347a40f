import { describe, expect, it, onTestFinished } from 'vitest';
import { queryOnce, throwawayDatabase } from '../../../dist/load/support/nodes.js';
import { walletGateId } from '../../../dist/src/modules/wallet/wallet-gate.js';
import { errorOf, times } from '../../support/api.ts';
import { launch } from '../../support/command.ts';
import { heldOrder } from '../../support/money.ts';
import { scratchFolder } from '../../support/scratch.ts';
import { useShop } from '../../support/shop.ts';

// With no reconciler, which would mend a gate before the audit saw it.
const shop = useShop({ FLASHGATE_ROLE: 'api' });

async function auditCommand(args, env = { DATABASE_URL: shop.databaseUrl, REDIS_URL: shop.redisUrl }) {
  const command = launch([process.execPath, 'dist/src/cli/main.js', 'audit', ...args], env);
  return [await command.exited, command.output];
}

async function paidOrder() {
  const scene = await heldOrder(shop);
  await shop.money.credit(scene.buyer, 800);
  await shop.money.pay(scene.buyer, scene.order);
  expect(await shop.money.problems(scene.sale)).toEqual([]);
  return scene;
}

describe('the audit', () => {
  it.each([
    [
      'a held counter',
      'sale_items SET held = held + $2 WHERE sale_id = $1',
      'sale',
      /^Item SKU-0 of sale .* counts 1 held, but its orders hold 0/,
    ],
    [
      'a sold counter',
      'sale_items SET sold = sold + $2 WHERE sale_id = $1',
      'sale',
      /counts 2 sold, but its orders bought 1/,
    ],
    [
      'an allowance',
      'holdings SET units = units - $2 WHERE sale_id = $1',
      'sale',
      /^Buyer .* is counted with 0 units, but has ordered 1/,
    ],
    [
      'a balance',
      'wallets SET balance = balance + $2 WHERE buyer_id = $1',
      'buyer',
      /^The USD wallet of .* has a balance of 301, but its ledger adds up to 300/,
    ],
    [
      'an entry count',
      'wallets SET last_seq = last_seq - $2 WHERE buyer_id = $1',
      'buyer',
      /counts 1 ledger entries, but has 2/,
    ],
    ['a total', 'orders SET total = total + $2 WHERE id = $1', 'order', /has cost the wallet 500, not 501/],
  ])('names %s that was corrupted', async (_name, update, subject, problem) => {
    const scene = await paidOrder();
    await shop.sql(`UPDATE ${update}`, [scene[subject].id, 1]);
    expect(await shop.money.problems(scene.sale)).toContainEqual(expect.stringMatching(problem));
    await shop.sql(`UPDATE ${update}`, [scene[subject].id, -1]);
    expect(await shop.money.problems()).toEqual([]);
  });

  it('names a refund that does not match its units or its order', async () => {
    const { sale, order } = await heldOrder(shop);
    await shop.money.confirm(order);
    await shop.money.refund(order, { restock: false });
    const [{ refunds }] = await shop.sql('SELECT refunds FROM orders WHERE id = $1', [order.id]);
    for (const [value, problems] of [
      [[{ ...refunds[0], amount: 1 }], [/refunds of 1, for units that cost 500/]],
      [[], [/is REFUNDED with 0 of its 1 units refunded/]],
      [refunds, []],
    ]) {
      await shop.sql('UPDATE orders SET refunds = $2 WHERE id = $1', [order.id, JSON.stringify(value)]);
      expect(await shop.money.problems(sale)).toEqual(
        problems.map((problem) => expect.stringMatching(problem)),
      );
    }
  });

  it('names a Redis key that was corrupted: of a sale or a wallet, in its counts, its version or its form', async () => {
    const { sale, buyer } = await paidOrder();
    await shop.node.purchase(await shop.node.enter(sale));
    for (const key of [
      `${shop.keyPrefix}{${sale.id}}:gate`,
      `${shop.keyPrefix}{${walletGateId({ buyerId: buyer.id, currency: 'USD' })}}:gate`,
    ]) {
      await expect.poll(() => shop.redis.hkeys(key)).toHaveLength(2);
      const good = await shop.redis.hgetall(key);
      for (const bad of [{ free: good.free.replace(/\d+}/, '77}') }, { version: 1e9 }, { free: 'junk' }]) {
        await shop.redis.hset(key, { ...good, ...bad });
        expect(await shop.money.problems(sale)).toEqual([expect.stringContaining(`Redis key ${key} `)]);
      }
      await shop.redis.del(key);
    }
  });

  it('raises no false alarm during a rush of purchases, payments, cancellations, refunds and expiries', async () => {
    const node = await shop.addNode({ ownProcess: true });
    const sale = await shop.createSale({ stock: [150, 150], holdSeconds: 1 });
    let lanesLeft = 20;
    const rush = times(lanesLeft, async () => {
      for (let turn = 0; turn < 20; turn++) {
        const buyer = await node.enter(sale);
        await node.money.credit(buyer, 500);
        const order = await node.purchase(buyer, { lines: [{ itemId: sale.items[turn % 2].id }] });
        if (order.code || turn % 5 === 0) continue;
        await (turn % 3 === 0 ? node.money.cancel(order, buyer) : node.money.pay(buyer, order));
        if (turn % 4 === 0) await node.money.refund(order, { restock: turn > 10 });
      }
    }).finally(() => (lanesLeft = 0));
    let audits = 0;
    for (; lanesLeft > 0; audits++) expect(await shop.money.problems(sale)).toEqual([]);
    await rush;
    expect(audits).toBeGreaterThan(2);
  });

  it('is a command that exits with 1 on a difference, and never passes for lack of data', async () => {
    const { sale } = await paidOrder();
    expect(await auditCommand([])).toEqual([0, expect.stringMatching(/^Units and money add up/)]);
    await shop.sql('UPDATE sale_items SET held = held + 3 WHERE sale_id = $1', [sale.id]);
    expect(await auditCommand([sale.id])).toEqual([1, expect.stringContaining('counts 3 held')]);
    expect(await auditCommand(['nope'])).toEqual([1, 'There is no sale nope.\n']);
    expect(await auditCommand([], { FLASHGATE_DATA_DIR: scratchFolder() })).toEqual([
      1,
      expect.stringContaining('has no postgres data'),
    ]);
    const elsewhere = await throwawayDatabase(shop.databaseUrl, onTestFinished);
    expect(await auditCommand([], { DATABASE_URL: elsewhere, REDIS_URL: shop.redisUrl })).toEqual([
      1,
      expect.stringContaining('has not run on'),
    ]);
    expect(await queryOnce(elsewhere, "SELECT FROM pg_tables WHERE schemaname = 'public'")).toEqual([]);
    expect(
      await auditCommand([], { DATABASE_URL: shop.databaseUrl, FLASHGATE_DATA_DIR: scratchFolder() }),
    ).toEqual([1, expect.stringContaining('REDIS_URL is not set')]);
    expect(errorOf(await shop.node.sendAsAdmin('{ audit(saleId: "nope") { ok } }')).code).toBe('NOT_FOUND');
  });
});
