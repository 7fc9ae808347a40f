/** The tables of a typical shop that takes stock in Redis and records orders in Postgres. */
export const PEER_TABLES = `
  CREATE TABLE items (id uuid PRIMARY KEY, stock integer NOT NULL, remaining integer NOT NULL CHECK (remaining >= 0));
  CREATE TABLE orders (
    id uuid PRIMARY KEY, sale_id uuid NOT NULL, buyer_id text NOT NULL, idempotency_key text NOT NULL, lines jsonb NOT NULL,
    total bigint NOT NULL, status text NOT NULL, created_at timestamptz NOT NULL DEFAULT now(), pay_by timestamptz,
    UNIQUE (buyer_id, sale_id, idempotency_key));
  CREATE INDEX ON orders (pay_by);
  CREATE TABLE payments (reference text PRIMARY KEY, order_id uuid NOT NULL, amount bigint NOT NULL, outcome text NOT NULL);
  CREATE TABLE outbox (id bigserial PRIMARY KEY, event jsonb NOT NULL);
  CREATE TABLE wallets (buyer_id text PRIMARY KEY, balance bigint NOT NULL CHECK (balance >= 0));
  CREATE TABLE ledger (id bigserial PRIMARY KEY, buyer_id text NOT NULL, idempotency_key text NOT NULL, amount bigint NOT NULL,
    UNIQUE (buyer_id, idempotency_key))`;

const INSERT_ORDER = `INSERT INTO orders (id, sale_id, buyer_id, idempotency_key, lines, total, status, pay_by)
  SELECT $1, $2, $3, $4, $5, $6, 'HELD', $7`;
const announce = (event: string, orders: string): string => `INSERT INTO outbox (event)
  SELECT jsonb_build_object('event', '${event}', 'orderId', id, 'saleId', sale_id, 'buyerId', buyer_id) FROM ${orders}`;

export const PLACE = `WITH placed AS (${INSERT_ORDER} RETURNING *) ${announce('ORDER_CREATED', 'placed')}`;

/** The usual way to stay exact when Redis loses its data. */
export const PLACE_GUARDED = `
  WITH taken AS (UPDATE items SET remaining = remaining - $9 WHERE id = $8 AND remaining >= $9 RETURNING id),
  placed AS (${INSERT_ORDER} FROM taken RETURNING *) ${announce('ORDER_CREATED', 'placed')}`;

/** Pays for a held order. A repeated reference changes nothing, and gets the first outcome. */
export const PAY = `
  WITH paid AS (
    UPDATE orders SET status = 'PAID' WHERE id = $2 AND status = 'HELD' AND total = $3 AND pay_by > now()
      AND NOT EXISTS (SELECT FROM payments WHERE reference = $1) RETURNING *),
  announced AS (${announce('ORDER_PAID', 'paid')})
  INSERT INTO payments SELECT $1, $2, $3, CASE WHEN EXISTS (SELECT FROM paid) THEN 'APPLIED' ELSE 'OWED_BACK' END
  ON CONFLICT (reference) DO UPDATE SET outcome = payments.outcome RETURNING outcome`;

export const DEBIT = `
  WITH debited AS (UPDATE wallets SET balance = balance - $3 WHERE buyer_id = $1 AND balance >= $3 RETURNING balance),
  noted AS (INSERT INTO ledger (buyer_id, idempotency_key, amount) SELECT $1, $2, -$3::bigint FROM debited)
  SELECT balance::float8 FROM debited`;

export const AUDIT = `
  SELECT 'Item ' || id || ' is oversold.' AS problem FROM items
  WHERE stock < (SELECT count(*) FROM orders WHERE lines -> 0 ->> 'itemId' = items.id::text)
  UNION ALL
  SELECT 'The outbox lacks events.' WHERE (SELECT count(*) FROM outbox) <>
    (SELECT count(*) + count(*) FILTER (WHERE status = 'PAID') FROM orders)`;
