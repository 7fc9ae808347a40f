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
