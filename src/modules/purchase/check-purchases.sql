-- One request to buy, as place-orders.ts sends it. `n` is its place in the batch.
CREATE TYPE purchase_attempt AS (
  n int, order_id uuid, buyer_id text, person_id text, idempotency_key text, challenge_nonce text, turn int,
  lines jsonb, units bigint, total bigint, status order_status, terms_version int, deadline_ms bigint);

-- `code` is a RefusalCode of the API, or one of these, which place-orders.ts follows up:
--   REPEAT        the idempotency key has an order already
--   OUT_OF_STOCK  the units cannot be taken now
--   WAIT          the answer will be known in a moment
CREATE FUNCTION refusal(code text, message text = NULL, retry_after_ms bigint = NULL) RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT jsonb_strip_nulls(jsonb_build_object('code', code, 'message', message, 'retryAfterMs', retry_after_ms))
$$;

-- The rules of a purchase. Returns one entry for each attempt: its refusal, or null if it may become an order.
--
-- With `will_commit`, the caller holds the sale's lock and places an order for every null, so each attempt sees what
-- those before it have taken. Such a batch has each buyer and each person only once.
CREATE FUNCTION check_purchases(sale sales, instant timestamptz, attempts purchase_attempt[], will_commit boolean)
RETURNS jsonb[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  is_open boolean := is_open_at(sale, instant);
  now_ms bigint := epoch_ms(instant);
  -- One entry for each item of the sale.
  item_ids text[];
  free int[];
  delayed int[];
  abandoned int[];
  item int;
  quantity int;
  a record;
  is_short boolean;
  needs_abandoned boolean;
  needs_delayed boolean;
  verdict jsonb;
  verdicts jsonb[] := '{}';
BEGIN
  SELECT array_agg(f.item_id::text), array_agg(f.free), array_agg(f.delayed), array_agg(f.abandoned)
  INTO item_ids, free, delayed, abandoned FROM free_units(sale.id, instant) f;

  -- Step 1: read the facts about every attempt, in one query.
  FOR a IN
    SELECT attempt.*, allowance.*, granted.ends_at AS turn_ends_at, coalesce(wallet.balance, 0) AS balance,
      -- Both subqueries are written so that the planner must use the index by buyer.
      allowance.has_ordered AND (
        SELECT (o.buyer_id, o.sale_id, o.idempotency_key) = (attempt.buyer_id, sale.id, attempt.idempotency_key) FROM orders o
        WHERE (o.buyer_id, o.sale_id, o.idempotency_key) >= (attempt.buyer_id, sale.id, attempt.idempotency_key)
        ORDER BY o.buyer_id, o.sale_id, o.idempotency_key LIMIT 1) AS is_repeat,
      allowance.has_ordered AND attempt.challenge_nonce IS NOT NULL AND (
        SELECT true FROM orders o
        WHERE o.buyer_id = attempt.buyer_id AND (o.sale_id = sale.id AND o.challenge_nonce = attempt.challenge_nonce) IS TRUE
        LIMIT 1) AS is_challenge_spent
    FROM unnest(attempts) attempt
      CROSS JOIN allowance_of(sale, attempt.buyer_id, attempt.person_id) allowance
      LEFT JOIN turn_of(sale.id, attempt.buyer_id, attempt.turn) granted ON true
      LEFT JOIN wallet_of(CASE sale.checkout WHEN 'PAY_FROM_WALLET' THEN attempt.buyer_id END, sale.currency) wallet ON true
    ORDER BY attempt.n
  LOOP
    -- Step 2: compare its lines with the stock. The units of a turn have been set aside already.
    is_short := false;
    needs_abandoned := false;
    needs_delayed := false;
    FOR i IN 0 .. CASE WHEN a.turn IS NULL THEN jsonb_array_length(a.lines) - 1 ELSE -1 END LOOP
      item := array_position(item_ids, a.lines -> i ->> 'itemId');
      quantity := a.lines -> i ->> 'quantity';
      is_short := is_short OR item IS NULL OR quantity > free[item];
      needs_abandoned := needs_abandoned OR (quantity > free[item] - abandoned[item] AND item_ids[item]::uuid = ANY (a.abandoned_item_ids));
      needs_delayed := needs_delayed OR quantity > free[item] - delayed[item];
    END LOOP;

    -- Step 3: apply the rules. The first that matches gives the refusal.
    verdict := CASE
      WHEN a.is_repeat THEN refusal('REPEAT')
      WHEN NOT is_open THEN refusal('NOT_OPEN')
      -- The sale was edited just before it opened, and the attempt was priced from a cached copy.
      WHEN a.terms_version <> sale.terms_version THEN refusal('UNAVAILABLE', NULL, 750)
      WHEN a.turn IS NOT NULL AND (a.turn_ends_at > instant) IS NOT TRUE THEN expired_turn_refusal(a.turn_ends_at)
      WHEN a.units > a.units_left THEN refusal('LIMIT_REACHED')
      WHEN a.abandons_left <= 0 THEN refusal('LIMIT_REACHED', 'The buyer has left too many orders unpaid in this sale.')
      WHEN is_short THEN refusal('OUT_OF_STOCK')
      WHEN a.is_challenge_spent THEN refusal('INVALID_CHALLENGE')
      WHEN needs_abandoned AND a.others_first_until > instant THEN refusal('RATE_LIMITED',
        'The buyer has just left an order unpaid, so other buyers get the first chance at these units.',
        epoch_ms(a.others_first_until) - now_ms)
      WHEN sale.checkout = 'PAY_FROM_WALLET' AND a.total > a.balance THEN refusal('INSUFFICIENT_BALANCE')
      -- The caller may have given up by now, asked again and been refused.
      WHEN a.deadline_ms <= now_ms THEN refusal('WAIT')
      WHEN needs_delayed THEN refusal('WAIT')
    END;
    verdicts := array_append(verdicts, verdict);

    -- Step 4: count what this attempt takes, for the attempts after it.
    CONTINUE WHEN verdict IS NOT NULL OR NOT will_commit;
    FOR i IN 0 .. CASE WHEN a.turn IS NULL THEN jsonb_array_length(a.lines) - 1 ELSE -1 END LOOP
      item := array_position(item_ids, a.lines -> i ->> 'itemId');
      free[item] := free[item] - (a.lines -> i ->> 'quantity')::int;
    END LOOP;
  END LOOP;
  RETURN verdicts;
END $$;

-- A turn that ran out after the last uptime stamp may yet get the time of an outage back.
CREATE FUNCTION expired_turn_refusal(turn_ends_at timestamptz) RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN turn_ends_at > served_at THEN refusal('WAIT')
    ELSE refusal('INVALID_TOKEN', 'The turn has been used, missed or given up.') END
  FROM uptime WHERE id
$$;
