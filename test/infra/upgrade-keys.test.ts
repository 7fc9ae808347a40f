import { readdirSync, readFileSync } from 'node:fs';
import { expect, inject, it, onTestFinished } from 'vitest';
import { queryOnce, throwawayDatabase } from '../../dist/load/support/nodes.js';

const MIGRATION = '0008_keys_and_erasure';
const sqlOf = (name) => readFileSync(`prisma/migrations/${name}/migration.sql`, 'utf8');

it('moves the keys of extendHold out of stored histories and queued events, and loses nothing else', async () => {
  const url = await throwawayDatabase(inject('stores').databaseUrl, onTestFinished);
  const earlier = readdirSync('prisma/migrations')
    .filter((name) => name < MIGRATION)
    .sort();
  await queryOnce(url, earlier.map(sqlOf).join('\n'));
  const extension = { key: 'card-check', seconds: 300 };
  const entries = [
    { event: 'ORDER_CREATED', version: 1 },
    { event: 'ORDER_HOLD_EXTENDED', version: 2 },
  ];
  const stored = [entries[0], { ...entries[1], extension }];
  const turn = { event: 'TURN_GRANTED' };
  await queryOnce(
    url,
    `
    ALTER TABLE orders DROP CONSTRAINT orders_sale_id_fkey;
    INSERT INTO orders (id, sale_id, buyer_id, idempotency_key, lines, total, currency, status, created_at, updated_at, paid_from_wallet, extended_ms, history)
    VALUES (gen_random_uuid(), gen_random_uuid(), 'buyer', 'key', '[]', 0, 'USD', 'PAID', now(), now(), false, 1000, '${JSON.stringify(stored)}');
    INSERT INTO outbox (events) VALUES ('${JSON.stringify([{ entries: stored }, turn])}');
    INSERT INTO webhook_endpoints (id, url, secret) VALUES (gen_random_uuid(), 'url', 'secret');
    INSERT INTO webhook_deliveries (endpoint_id, event_id, event) SELECT id, 'event', '${JSON.stringify(stored[1])}' FROM webhook_endpoints`,
  );

  await queryOnce(url, sqlOf(MIGRATION));
  expect(
    await queryOnce(
      url,
      'SELECT history, extensions, o.events, event FROM orders, outbox o, webhook_deliveries',
    ),
  ).toEqual([{ history: entries, extensions: [extension], events: [{ entries }, turn], event: entries[1] }]);
});
