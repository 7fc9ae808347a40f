import { expect, it } from 'vitest';
import { times } from '../support/api.ts';
import { ADDRESS, heldOrder } from '../support/money.ts';
import { inMs, useShop } from '../support/shop.ts';

const shop = useShop();

it('goes by index once tables have grown, though the statistics date from when they had a few rows', async () => {
  const tables = ['orders', 'wallets', 'ledger', 'holdings'];
  for (const table of tables) await shop.sql(`ALTER TABLE ${table} SET (autovacuum_enabled = false)`);
  const { sale, buyer, order } = await heldOrder(shop, { stock: 100 });
  const others = await times(8, async () => shop.node.purchase(await shop.node.enter(sale)));
  await shop.money.credit(buyer, 1000);
  await shop.sql('VACUUM ANALYZE');
  const node = await shop.addNode();
  const work = async (rounds) => {
    for (let i = 0; i < rounds; i++) {
      await node.money.setAddress(order, { ...ADDRESS, line1: crypto.randomUUID() });
      await node.money.debit(buyer, 1);
      expect((await node.money.debit({ id: 'no-wallet' }, 1, { key: 'fee' })).code).toBe(
        'INSUFFICIENT_BALANCE',
      );
      expect((await node.purchase(await node.enter(sale))).status).toBe('HELD');
      await Promise.all(others.map((other) => node.money.confirm(other, { reference: other.id })));
    }
  };
  await work(30);
  await shop.sql(`
    INSERT INTO orders (id, sale_id, buyer_id, idempotency_key, lines, total, currency, status, created_at, updated_at, paid_from_wallet, history)
    SELECT gen_random_uuid(), sale_id, n, 'k', lines, total, currency, 'EXPIRED', now(), now(), false, '[]' FROM (SELECT * FROM orders LIMIT 1) one, generate_series(1, 20000) n;
    INSERT INTO holdings SELECT id, n, 0, 1 FROM sales, generate_series(1, 20000) n;
    INSERT INTO ledger (wallet_id, seq, kind, amount, balance_after, idempotency_key)
    SELECT id, last_seq + n, 'CREDIT', 0, balance, n FROM wallets, generate_series(1, 20000) n;
    UPDATE wallets SET last_seq = last_seq + 20000;
    INSERT INTO wallets (buyer_id, currency) SELECT n, 'USD' FROM generate_series(1, 20000) n;
    INSERT INTO ledger (wallet_id, seq, kind, amount, balance_after, idempotency_key)
    SELECT id, 1, 'CREDIT', 0, 0, 'fee' FROM wallets WHERE last_seq = 0`);
  await shop.reach(inMs(1000));
  await shop.sql('SELECT pg_stat_reset()');
  await work(10);

  // A connection reports its counts as it closes.
  await node.stop();
  const totals =
    'SELECT relname, n_tup_upd::int AS updated, (seq_tup_read + idx_tup_fetch)::int AS read FROM pg_stat_user_tables WHERE relname = ANY ($1)';
  await expect.poll(async () => (await shop.sql(totals, [['orders']]))[0].updated).toBeGreaterThanOrEqual(10);
  expect((await shop.sql(totals, [tables])).filter(({ read }) => read > 10_000)).toEqual([]);
  // Entries that an index passes over are not counted as read.
  const [{ pages }] = await shop.sql(
    "SELECT (idx_blks_hit + idx_blks_read)::int AS pages FROM pg_statio_user_tables WHERE relname = 'ledger'",
  );
  expect(pages).toBeLessThan(600);
});
