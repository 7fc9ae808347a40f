import type { SampleSale } from '../../../src/cli/rehearsal/sample-sale.js';
import { Driver, repeat } from '../../support/driver.js';
import { queryOnce } from '../../support/nodes.js';
import type { Stage } from '../../support/scenario.js';

/** Paid by a provider, one for each buyer, so that the audit adds up. Their sale is over. */
const HISTORY = `
  WITH item AS (UPDATE sale_items SET sold = $2 WHERE sale_id = $1 RETURNING *),
  placed AS (
    INSERT INTO orders (id, sale_id, buyer_id, idempotency_key, lines, total, currency, status, created_at, updated_at, paid_from_wallet, history)
    SELECT gen_random_uuid(), sale_id, 'past-' || n, 'first',
      jsonb_build_array(jsonb_build_object('itemId', id, 'sku', sku, 'quantity', 1, 'unitPrice', price)), price, 'USD', 'PAID',
      now() - interval '1 day', now() - interval '1 day', false,
      '[{"version": 1, "event": "ORDER_CREATED", "status": "HELD", "actor": "BUYER", "at": 0}]'
    FROM item, generate_series(1, $2::int) n RETURNING id, sale_id, buyer_id, total),
  counted AS (INSERT INTO holdings SELECT sale_id, buyer_id, 1, 1000 FROM placed)
  INSERT INTO payments (id, order_id, reference, currency, amount, extra_amount, outcome, received_at)
  SELECT id, id, buyer_id, 'USD', total, 0, 'APPLIED', now() FROM placed`;

/** Stores `orders` old orders and opens `sales` sales, every tenth with a fair line. */
export async function fillShop(
  stage: Stage,
  orders: number,
  sales: number,
): Promise<{ past: SampleSale; live: SampleSale[] }> {
  const driver = new Driver(stage);
  const past = await driver.openSale(orders, {});
  await queryOnce(stage.env.DATABASE_URL, HISTORY, [past.id, orders]);
  await driver.call('mutation ($id: ID!) { endSale(saleId: $id) { id } }', { id: past.id });
  const live: SampleSale[] = [];
  await repeat(
    (index) => index < sales,
    async (index) =>
      live.push(await driver.openSale(1000, { admission: index % 10 ? 'FIRST_COME' : 'FAIR_LINE' })),
    4,
  );
  // Autovacuum would soon do the same.
  await queryOnce(stage.env.DATABASE_URL, 'VACUUM ANALYZE');
  return { past, live };
}
