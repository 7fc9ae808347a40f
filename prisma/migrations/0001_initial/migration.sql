CREATE TYPE challenge_kind AS ENUM ('NONE', 'QUIZ', 'CAPTCHA', 'PROOF_OF_WORK', 'TURNSTILE', 'HCAPTCHA');
CREATE TYPE checkout AS ENUM ('HOLD_THEN_PAY', 'PAY_FROM_WALLET');
CREATE TYPE order_status AS ENUM ('HELD', 'PAID', 'EXPIRED', 'CANCELLED', 'REFUNDED');
CREATE TYPE payment_outcome AS ENUM ('APPLIED', 'OWED_BACK');
CREATE TYPE ledger_kind AS ENUM ('CREDIT', 'DEBIT', 'PAYMENT', 'REFUND');
CREATE TYPE delivery_state AS ENUM ('PENDING', 'DELIVERED', 'FAILED');

CREATE TABLE deployment (
  id uuid PRIMARY KEY,
  controls_version integer NOT NULL DEFAULT 1,
  entrance jsonb
);
INSERT INTO deployment VALUES (gen_random_uuid());

CREATE TABLE products (
  id uuid PRIMARY KEY,
  seq bigserial NOT NULL UNIQUE,
  name text NOT NULL,
  description text NOT NULL,
  image_url text,
  idempotency_key text UNIQUE,
  input_digest text NOT NULL
);

CREATE TABLE sales (
  id uuid PRIMARY KEY,
  seq bigserial NOT NULL UNIQUE,
  title text NOT NULL,
  published boolean NOT NULL,
  hide_counts boolean NOT NULL,
  starts_at timestamptz(3) NOT NULL,
  ends_at timestamptz(3) NOT NULL,
  paused_at timestamptz(3),
  currency text NOT NULL,
  limit_per_buyer integer NOT NULL CHECK (limit_per_buyer > 0),
  checkout checkout NOT NULL,
  hold_seconds integer NOT NULL CHECK (hold_seconds > 0),
  challenge challenge_kind NOT NULL,
  allow_proof_of_work boolean NOT NULL,
  presale jsonb,
  presale_version integer NOT NULL DEFAULT 1,
  min_answer_ms integer NOT NULL,
  answer_spread_ms integer NOT NULL,
  stock_version bigint NOT NULL DEFAULT 1,
  terms_version integer NOT NULL DEFAULT 1,
  quiz_version integer NOT NULL DEFAULT 1,
  secret bytea,
  idempotency_key text UNIQUE,
  input_digest text NOT NULL,
  CONSTRAINT no_head_start CHECK (secret IS NULL OR (published AND starts_at <= clock_timestamp()))
);

CREATE TABLE sale_items (
  id uuid PRIMARY KEY,
  sale_id uuid NOT NULL REFERENCES sales ON UPDATE CASCADE ON DELETE RESTRICT,
  product_id uuid NOT NULL REFERENCES products ON UPDATE CASCADE ON DELETE RESTRICT,
  position integer NOT NULL,
  sku text NOT NULL,
  label text,
  price bigint NOT NULL CHECK (price BETWEEN 0 AND 9007199254740991),
  stock integer NOT NULL,
  held integer NOT NULL DEFAULT 0 CHECK (held >= 0),
  sold integer NOT NULL DEFAULT 0 CHECK (sold >= 0),
  cooling jsonb NOT NULL DEFAULT '[]',
  UNIQUE (sale_id, sku),
  CONSTRAINT no_oversell CHECK (held + sold <= stock)
);
CREATE INDEX ON sale_items (product_id);

CREATE TABLE stock_adjustments (
  item_id uuid NOT NULL REFERENCES sale_items ON UPDATE CASCADE ON DELETE CASCADE,
  idempotency_key text NOT NULL,
  units integer NOT NULL,
  created_at timestamptz(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
  PRIMARY KEY (item_id, idempotency_key)
);

CREATE TABLE questions (
  sale_id uuid NOT NULL REFERENCES sales ON UPDATE CASCADE ON DELETE RESTRICT,
  position integer NOT NULL,
  prompt text NOT NULL,
  answers text[],
  choices text[],
  PRIMARY KEY (sale_id, position)
);

CREATE TABLE holdings (
  sale_id uuid NOT NULL,
  buyer_id text NOT NULL,
  units integer NOT NULL,
  max_units integer NOT NULL,
  PRIMARY KEY (sale_id, buyer_id),
  CONSTRAINT within_limit CHECK (units BETWEEN 0 AND max_units)
);

CREATE TABLE orders (
  id uuid PRIMARY KEY,
  seq bigserial NOT NULL UNIQUE,
  version integer NOT NULL DEFAULT 1,
  sale_id uuid NOT NULL REFERENCES sales ON UPDATE CASCADE ON DELETE RESTRICT,
  buyer_id text NOT NULL,
  idempotency_key text NOT NULL,
  person_id text,
  challenge_nonce text,
  lines jsonb NOT NULL,
  total bigint NOT NULL CHECK (total BETWEEN 0 AND 9007199254740991),
  currency text NOT NULL,
  status order_status NOT NULL,
  created_at timestamptz(3) NOT NULL,
  updated_at timestamptz(3) NOT NULL,
  pay_by timestamptz(3),
  extended_ms integer NOT NULL DEFAULT 0,
  paid_from_wallet boolean NOT NULL,
  fulfilled_at timestamptz(3),
  address jsonb,
  refunds jsonb NOT NULL DEFAULT '[]',
  history jsonb NOT NULL,
  UNIQUE (buyer_id, sale_id, idempotency_key),
  CONSTRAINT deadline_while_held CHECK ((status = 'HELD') = (pay_by IS NOT NULL))
);
CREATE INDEX ON orders (sale_id, seq);
CREATE INDEX ON orders (sale_id, pay_by);
CREATE INDEX ON orders (updated_at);

CREATE TABLE default_addresses (
  buyer_id text PRIMARY KEY,
  address jsonb NOT NULL
);

CREATE TABLE payments (
  id uuid PRIMARY KEY,
  seq bigserial NOT NULL UNIQUE,
  order_id uuid NOT NULL REFERENCES orders ON UPDATE CASCADE ON DELETE RESTRICT,
  reference text NOT NULL UNIQUE,
  currency text NOT NULL,
  amount bigint NOT NULL,
  extra_amount bigint NOT NULL,
  outcome payment_outcome NOT NULL,
  reason text,
  received_at timestamptz(3) NOT NULL,
  settled_at timestamptz(3)
);
CREATE INDEX ON payments (order_id);
CREATE INDEX ON payments (outcome, seq);

CREATE TABLE wallets (
  id bigserial PRIMARY KEY,
  buyer_id text NOT NULL,
  currency text NOT NULL,
  balance bigint NOT NULL DEFAULT 0,
  last_seq bigint NOT NULL DEFAULT 0,
  version bigserial NOT NULL,
  UNIQUE (buyer_id, currency),
  CONSTRAINT no_overspend CHECK (balance BETWEEN 0 AND 9007199254740991)
);

CREATE TABLE ledger (
  seq bigint NOT NULL,
  wallet_id bigint NOT NULL REFERENCES wallets ON UPDATE CASCADE ON DELETE RESTRICT,
  kind ledger_kind NOT NULL,
  amount bigint NOT NULL,
  balance_after bigint NOT NULL,
  idempotency_key text,
  order_id uuid,
  created_at timestamptz(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
  PRIMARY KEY (wallet_id, seq),
  UNIQUE (idempotency_key, wallet_id)
);
CREATE INDEX ON ledger (order_id);

CREATE TABLE erased_keys (
  digest bytea PRIMARY KEY,
  amount bigint NOT NULL
);

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN RAISE EXCEPTION '% is append-only', TG_TABLE_NAME; END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger EXECUTE FUNCTION refuse_change();

CREATE TABLE webhook_endpoints (
  id uuid PRIMARY KEY,
  url text NOT NULL UNIQUE,
  secret text NOT NULL,
  events text[]
);

CREATE TABLE webhook_deliveries (
  seq bigserial PRIMARY KEY,
  endpoint_id uuid NOT NULL REFERENCES webhook_endpoints ON UPDATE CASCADE ON DELETE CASCADE,
  event_id text NOT NULL,
  event jsonb NOT NULL,
  state delivery_state NOT NULL DEFAULT 'PENDING',
  attempts integer NOT NULL DEFAULT 0,
  last_error text,
  due_at timestamptz(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
  UNIQUE (event_id, endpoint_id)
);
CREATE INDEX ON webhook_deliveries (endpoint_id, state, due_at);

CREATE TABLE presale_buyers (
  sale_id uuid NOT NULL,
  buyer_id text NOT NULL,
  PRIMARY KEY (sale_id, buyer_id)
);

CREATE TABLE api_keys (
  name text PRIMARY KEY,
  digest text NOT NULL,
  scopes text[],
  created_at timestamptz(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
  revoked_at timestamptz(3)
);

CREATE TABLE blocks (
  seq bigserial PRIMARY KEY,
  kind text NOT NULL,
  value text NOT NULL,
  reason text NOT NULL,
  created_at timestamptz(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
  UNIQUE (kind, value)
);

CREATE TABLE sightings (
  seq bigserial PRIMARY KEY,
  sale_id uuid NOT NULL,
  entries jsonb NOT NULL,
  saved_at timestamptz(3) NOT NULL DEFAULT CURRENT_TIMESTAMP
);
CREATE INDEX ON sightings (sale_id);

CREATE TABLE outbox (
  id bigserial PRIMARY KEY,
  events json NOT NULL,
  due_at timestamptz(3) NOT NULL DEFAULT CURRENT_TIMESTAMP
);
CREATE INDEX ON outbox (due_at);
-- Rows live for milliseconds, so compressing them would only slow the commit.
ALTER TABLE outbox ALTER events SET STORAGE EXTERNAL;
