-- What one command has decided for one order, as save-orders.ts sends it. `n` is its place in the batch.
CREATE TYPE order_write AS (
  n int, id uuid, buyer_id text, deadline_ms bigint,
  -- What the decision relied on: the row's `xmin`, and the sale's pause.
  row_version text, paused_at_ms bigint,
  -- The order afterwards. All null if the command changes nothing.
  version int, status order_status, updated_ms float8, pay_by_ms float8, fulfilled_ms float8, extended_ms int,
  extensions jsonb, paid_from_wallet boolean, address jsonb, refunds jsonb, new_history jsonb, payments jsonb,
  -- Its effects beyond the order. `wallet_amount` is negative for a payment.
  new_references text[], wallet_amount bigint, is_late_payment boolean, item_moves item_move[], holding_moves holding_move[]);

-- Saves the writes whose decisions still hold. It is one call, so no lock is held across a round trip.
-- A batch changes each order once, and has each new payment reference once.
--
-- Returns the `n` of the writes that were `saved`, and of those `rejected` because their reference is in use or their
-- wallet cannot take the amount. Any other write must be decided again.
--
-- Without `needs_sale_lock`, the writes change no free count and no allowance, and run beside the sale's purchases.
CREATE FUNCTION save_orders(wanted_id uuid, writes order_write[], needs_sale_lock boolean) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
  sale sales := CASE WHEN needs_sale_lock THEN lock_sale(wanted_id) ELSE share_payment_lock(wanted_id) END;
  wallet_owners text[];
  instant timestamptz;
  rejected int[];
  late order_write;
BEGIN
  -- Step 1: take the locks, and drop the writes that are out of date. An order that does not change is locked too.
  -- That waits for a change in progress, and makes this commit wait for the standby.
  PERFORM FROM (SELECT w.id FROM unnest(writes) w ORDER BY w.id OFFSET 0) sorted,
    LATERAL (SELECT FROM orders WHERE id = sorted.id FOR NO KEY UPDATE) locked;
  writes := ARRAY(
    SELECT w FROM unnest(writes) w
    WHERE w.row_version = (SELECT xmin::text FROM orders WHERE id = w.id)
      AND w.paused_at_ms IS NOT DISTINCT FROM epoch_ms(sale.paused_at));
  wallet_owners := ARRAY(SELECT w.buyer_id FROM unnest(writes) w WHERE w.wallet_amount <> 0);
  IF cardinality(wallet_owners) > 0 THEN
    PERFORM open_and_lock_wallets(wallet_owners, sale.currency);
  END IF;
  -- After its deadline, the caller may have given up, asked again and been refused.
  instant := current_instant();
  writes := ARRAY(SELECT w FROM unnest(writes) w WHERE w.deadline_ms > epoch_ms(instant));

  -- Step 2: references and wallets. No write has both.
  rejected := ARRAY(
    SELECT w.n FROM unnest(writes) w, unnest(w.new_references) wanted
    WHERE (SELECT true FROM payments WHERE reference = wanted));
  IF cardinality(wallet_owners) > 0 THEN
    rejected := rejected || post_for_orders(sale.currency, ARRAY(
      SELECT ROW(w.n, w.id, w.buyer_id, w.wallet_amount)::order_posting FROM unnest(writes) w WHERE w.wallet_amount <> 0));
  END IF;
  IF cardinality(rejected) > 0 THEN
    writes := ARRAY(SELECT w FROM unnest(writes) w WHERE w.n <> ALL (rejected));
  END IF;

  -- Step 3: the counters. Late payments take units, so each is checked against what those before it have left.
  IF needs_sale_lock THEN
    PERFORM move_units_of(sale, instant, ARRAY(SELECT w FROM unnest(writes) w WHERE NOT w.is_late_payment));
    FOREACH late IN ARRAY ARRAY(SELECT w FROM unnest(writes) w WHERE w.is_late_payment) LOOP
      IF (SELECT late_payment_obstacle(sale, o, instant) FROM orders o WHERE o.id = late.id) IS NULL THEN
        PERFORM move_units_of(sale, instant, ARRAY[late]);
      ELSE
        writes := ARRAY(SELECT w FROM unnest(writes) w WHERE w.n <> late.n);
      END IF;
    END LOOP;
  ELSE
    PERFORM add_paid_units(ARRAY(SELECT m FROM unnest(writes) w, unnest(w.item_moves) m));
  END IF;

  -- Step 4: the orders, their payments and their events.
  UPDATE orders o SET version = w.version, status = w.status, updated_at = to_timestamp(w.updated_ms / 1000),
    pay_by = to_timestamp(w.pay_by_ms / 1000), fulfilled_at = to_timestamp(w.fulfilled_ms / 1000),
    extended_ms = w.extended_ms, extensions = w.extensions, paid_from_wallet = w.paid_from_wallet,
    address = w.address, refunds = w.refunds, history = o.history || w.new_history
  FROM unnest(writes) w WHERE o.id = w.id AND w.version IS NOT NULL;

  INSERT INTO payments (id, order_id, reference, currency, amount, extra_amount, outcome, reason, received_at, settled_at)
  SELECT p.id, w.id, p.reference, p.currency, p.amount, p."extraAmount", p.outcome, p.reason,
    to_timestamp(p."receivedAt" / 1000), to_timestamp(p."settledAt" / 1000)
  FROM unnest(writes) w, jsonb_to_recordset(w.payments) p(
    id uuid, reference text, currency text, amount bigint, "extraAmount" bigint,
    outcome payment_outcome, reason text, "receivedAt" float8, "settledAt" float8)
  ON CONFLICT (id) DO UPDATE SET settled_at = excluded.settled_at;

  PERFORM publish_order_changes(ARRAY(SELECT ROW(w.id, sale.id, w.buyer_id, w.new_history)::order_change FROM unnest(writes) w));

  RETURN json_build_object('saved', ARRAY(SELECT w.n FROM unnest(writes) w), 'rejected', rejected,
    'balances', balances_json(wallet_owners, sale.currency));
END $$;

-- Applies the writes' net effect on stock and allowances. The caller holds the sale's lock.
CREATE FUNCTION move_units_of(sale sales, instant timestamptz, writes order_write[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  totals item_move[] := ARRAY(
    SELECT ROW(m.item_id, 0, sum(m.held), sum(m.sold), sum(m.abandoned))::item_move
    FROM unnest(writes) w, unnest(w.item_moves) m GROUP BY m.item_id);
BEGIN
  IF cardinality(totals) > 0 THEN
    PERFORM move_stock(sale, instant, totals);
  END IF;
  PERFORM move_holdings(sale, instant, ARRAY(SELECT m FROM unnest(writes) w, unnest(w.holding_moves) m));
END $$;
