-- Turns a batch of attempts into orders. It is one call, so the sale's lock is never held across a round trip, and
-- a process that freezes cannot keep it. Each statement below sees all that was committed before the lock was taken.
CREATE FUNCTION place_orders(wanted_id uuid, attempts purchase_attempt[]) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  sale sales := lock_sale(wanted_id);
  from_wallet boolean := sale.checkout = 'PAY_FROM_WALLET';
  instant timestamptz;
  verdicts jsonb[];
  accepted purchase_attempt[];
  histories jsonb;
  new_version bigint;
  balances json := '[]';
BEGIN
  IF from_wallet THEN
    PERFORM lock_wallets(ARRAY(SELECT buyer_id FROM unnest(attempts)), sale.currency);
  END IF;
  instant := current_instant();
  verdicts := check_purchases(sale, instant, attempts, true);
  accepted := ARRAY(SELECT a FROM unnest(attempts) a WHERE verdicts[a.n + 1] IS NULL);
  histories := jsonb_build_object(
    'HELD', jsonb_build_array(first_history_entry('ORDER_CREATED', 'HELD', instant)),
    'PAID', jsonb_build_array(first_history_entry('ORDER_CREATED', 'PAID', instant), first_history_entry('ORDER_PAID', 'PAID', instant)));

  IF cardinality(accepted) > 0 THEN
    INSERT INTO orders (id, sale_id, buyer_id, person_id, idempotency_key, challenge_nonce, lines, total, currency,
      status, paid_from_wallet, history, created_at, updated_at, pay_by, address)
    SELECT a.order_id, sale.id, a.buyer_id, a.person_id, a.idempotency_key, a.challenge_nonce, a.lines, a.total, sale.currency,
      a.status, from_wallet, histories -> a.status::text, instant, instant,
      CASE a.status WHEN 'HELD' THEN instant + sale.hold_seconds * interval '1 s' END,
      (SELECT address FROM default_addresses d WHERE d.buyer_id = a.buyer_id)
    FROM unnest(accepted) a;

    PERFORM publish_order_changes(ARRAY(
      SELECT ROW(a.order_id, sale.id, a.buyer_id, histories -> a.status::text)::order_change FROM unnest(accepted) a));

    -- The units of a turn count as held already.
    new_version := move_stock(sale, instant, ARRAY(
      SELECT ROW(l."itemId", 0,
        sum(l.quantity * ((a.status = 'HELD')::int - (a.turn IS NOT NULL)::int)),
        sum(l.quantity * (a.status = 'PAID')::int), 0)::item_move
      FROM unnest(accepted) a, jsonb_to_recordset(a.lines) l("itemId" uuid, quantity int) GROUP BY l."itemId"));

    PERFORM add_holdings(sale, ARRAY(
      SELECT ROW(holder_id, a.units, 0, NULL)::holding_move
      FROM unnest(accepted) a, LATERAL (VALUES (a.buyer_id), (a.person_id)) holders(holder_id) WHERE holder_id IS NOT NULL));

    IF sale.admission = 'FAIR_LINE' THEN
      PERFORM use_turns(ARRAY(SELECT ticket FROM unnest(accepted) a, turn_of(sale.id, a.buyer_id, a.turn)), new_version);
    END IF;

    IF from_wallet THEN
      PERFORM post_to_ledger(ARRAY(
        SELECT ROW(w.id, w.last_seq + 1, 'PAYMENT', -a.total, w.balance - a.total, NULL, a.order_id)::ledger_posting
        FROM unnest(accepted) a, wallet_of(a.buyer_id, sale.currency) w WHERE a.total > 0));
    END IF;
  END IF;

  IF from_wallet THEN
    balances := balances_json(ARRAY(SELECT buyer_id FROM unnest(attempts)), sale.currency);
  END IF;
  RETURN json_build_object('verdicts', verdicts, 'stock', stock_json(sale.id), 'balances', balances,
    'nowMs', epoch_ms(instant), 'holdSeconds', sale.hold_seconds, 'histories', histories);
END $$;

CREATE FUNCTION first_history_entry(event text, status text, instant timestamptz) RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT jsonb_build_object('version', 1, 'event', event, 'status', status, 'actor', 'BUYER', 'at', epoch_ms(instant))
$$;
