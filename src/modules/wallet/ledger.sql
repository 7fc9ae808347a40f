-- One change to a balance. `amount` is negative for money that goes out.
CREATE TYPE ledger_posting AS (
  wallet_id bigint, seq bigint, kind ledger_kind, amount bigint, balance_after bigint, idempotency_key text, order_id uuid);

-- The one writer of balances. The caller has locked the wallets. Returns them as they are afterwards.
-- A wallet's CHECK constraint refuses a balance below zero.
CREATE FUNCTION post_to_ledger(postings ledger_posting[]) RETURNS SETOF wallets LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO ledger (wallet_id, seq, kind, amount, balance_after, idempotency_key, order_id, created_at)
  SELECT *, clock_timestamp() FROM unnest(postings);

  RETURN QUERY
  UPDATE wallets w SET balance = w.balance + p.amount, last_seq = p.seq, version = DEFAULT
  FROM (SELECT wallet_id, sum(amount) AS amount, max(seq) AS seq FROM unnest(postings) GROUP BY wallet_id) p
  -- This condition stops a plan that was made for a small table from scanning the whole table.
  WHERE w.id = p.wallet_id AND w.id = ANY (ARRAY(SELECT wallet_id FROM unnest(postings)))
  RETURNING w.*;
END $$;

-- No row, if the wallet has never been used.
CREATE FUNCTION wallet_of(buyer text, wanted_currency text) RETURNS SETOF wallets LANGUAGE sql STABLE AS $$
  SELECT * FROM wallets WHERE buyer_id = buyer AND currency = wanted_currency LIMIT 1
$$;

-- Locks in the order of LOCK_ORDER, as every statement does, so that no two deadlock.
CREATE FUNCTION lock_wallets(buyer_ids text[], wanted_currency text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM (SELECT buyer FROM unnest(buyer_ids) buyer ORDER BY buyer COLLATE "C" OFFSET 0) sorted,
    LATERAL (SELECT FROM wallets WHERE buyer_id = buyer AND currency = wanted_currency FOR NO KEY UPDATE) locked;
END $$;

-- The same, but it creates the wallets that do not exist yet.
CREATE FUNCTION open_and_lock_wallets(buyer_ids text[], wanted_currency text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO wallets AS w (buyer_id, currency)
  SELECT buyer, wanted_currency FROM unnest(buyer_ids) buyer GROUP BY buyer ORDER BY buyer COLLATE "C"
  -- This locks the row without writing it.
  ON CONFLICT (buyer_id, currency) DO UPDATE SET version = w.version WHERE false;
END $$;

-- A payment for an order if `amount` is negative, and otherwise a refund. `n` is its place in the batch.
CREATE TYPE order_posting AS (n int, order_id uuid, buyer_id text, amount bigint);

-- Posts each one that its wallet can take, in order, and returns the `n` of the others. The caller has locked the wallets.
CREATE FUNCTION post_for_orders(wanted_currency text, wanted order_posting[]) RETURNS int[] LANGUAGE plpgsql AS $$
DECLARE
  p record;
  wallet wallets;
  postings ledger_posting[] := '{}';
  refused int[] := '{}';
BEGIN
  FOR p IN
    SELECT o.*, w::wallets AS stored FROM unnest(wanted) o, wallet_of(o.buyer_id, wanted_currency) w ORDER BY w.id, o.n
  LOOP
    IF p.buyer_id IS DISTINCT FROM wallet.buyer_id THEN
      wallet := p.stored;
    END IF;
    IF wallet.balance + p.amount BETWEEN 0 AND 9007199254740991 THEN
      wallet.balance := wallet.balance + p.amount;
      wallet.last_seq := wallet.last_seq + 1;
      postings := array_append(postings, ROW(wallet.id, wallet.last_seq,
        CASE WHEN p.amount < 0 THEN 'PAYMENT'::ledger_kind ELSE 'REFUND' END, p.amount, wallet.balance, NULL, p.order_id)::ledger_posting);
    ELSE
      refused := array_append(refused, p.n);
    END IF;
  END LOOP;
  PERFORM post_to_ledger(postings);
  RETURN refused;
END $$;

-- Each of these wallets that exists, as the `Balance` of balances.ts.
CREATE FUNCTION balances_json(buyer_ids text[], wanted_currency text) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (
    SELECT coalesce(json_agg(json_build_object(
      'buyerId', w.buyer_id, 'currency', w.currency, 'balance', w.balance, 'version', w.version)), '[]')
    FROM unnest(buyer_ids) buyer, wallet_of(buyer, wanted_currency) w);
END $$;
