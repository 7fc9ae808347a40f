import { Refusal } from '../../../src/api/refusal.js';
import { migrate } from '../../../src/infra/postgres/migrate.js';
import { CLAIM_MS, Gate } from '../../../src/infra/redis/gate.js';
import { openStores } from '../../../src/infra/stores.js';
import { readSale } from '../../../src/modules/catalog/read-sales.js';
import { Order } from '../../../src/modules/orders/order-types.js';
import { type Price, priceOf } from '../../../src/modules/purchase/pricing.js';
import { PurchaseBatcher } from '../../../src/modules/purchase/purchase-batcher.js';
import { WalletGate } from '../../../src/modules/wallet/wallet-gate.js';
import type { Strategy } from './strategy.js';

const SALE = `
  WITH product AS (INSERT INTO products (id, name, description, input_digest) VALUES (gen_random_uuid(), 'Shoe', '', '') RETURNING id),
  sale AS (
    INSERT INTO sales (id, title, published, hide_counts, starts_at, ends_at, currency, limit_per_buyer, checkout, hold_seconds,
      challenge, allow_proof_of_work, min_answer_ms, answer_spread_ms, input_digest)
    VALUES (gen_random_uuid(), 'Lab', true, false, now(), now() + '1 hour', 'USD', 1, 'HOLD_THEN_PAY', 900, 'NONE', false, 0, 0, '') RETURNING id)
  INSERT INTO sale_items (id, sale_id, product_id, position, sku, price, stock)
  SELECT gen_random_uuid(), sale.id, product.id, 0, 'SHOE', 100, $1 FROM sale, product`;

/** The gate and the batched commit, without HTTP. Unlike the rest, it also keeps limits, keys, history and an outbox. */
export const flashgate: Strategy = {
  title: "Flashgate's own path",
  ordersTable: 'orders',
  prepare: ({ db, urls }, units) => migrate(urls.databaseUrl).then(() => db.query(SALE, [units])),
  async start({ urls, retry }) {
    const stores = await openStores(urls, () => {});
    const { db, clock } = stores;
    const sale = await readSale(db, (await db.sale.findFirstOrThrow()).id);
    const gate = new Gate(stores);
    const batcher = new PurchaseBatcher(
      { stores, gate, walletGate: new WalletGate(db, gate) },
      sale.id,
      sale.stock,
    );
    const price = priceOf(
      sale,
      sale.items.map(({ id }) => ({ itemId: id, quantity: 1 })),
    ) as Price;
    return async (buyerId) => {
      for (; ; await retry()) {
        const attempt = {
          sale,
          buyerId,
          idempotencyKey: 'only',
          price,
          deadlineMs: clock.nowMs() + CLAIM_MS,
        };
        if (await batcher.soldOut(attempt)) return false;
        const outcome = await batcher.submit(attempt);
        if (outcome instanceof Order) return true;
        if (outcome === 'short' && (await batcher.check(attempt)) instanceof Refusal) return false;
      }
    };
  },
};
