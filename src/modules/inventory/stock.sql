-- By how much an item's counters change. `abandoned` is the part of `-held` that buyers cancelled or let expire.
CREATE TYPE item_move AS (item_id uuid, stock int, held int, sold int, abandoned int);

-- Units that become free cannot be taken at once. A process may answer "sold out" from counts that are 250 ms old
-- (SOLD_OUT_VIEW_MS). Without this delay, a buyer could win such a unit, repeat the call there, and be refused.
CREATE FUNCTION release_delay_ms() RETURNS int LANGUAGE sql IMMUTABLE AS $$ SELECT 260 $$;

-- The entries of `sale_items.cooling`, each `{units, untilMs}`, that are still in their release delay.
-- The upper bound drops entries that were written before the clock was set back.
CREATE FUNCTION pending_releases(releases jsonb, instant timestamptz) RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT jsonb_path_query_array(releases, '$[*] ? (@.untilMs > $now && @.untilMs <= $now + $delay)',
    jsonb_build_object('now', epoch_ms(instant), 'delay', release_delay_ms()))
$$;

-- Until when abandoned units are kept for other buyers: long enough to notice them, and to answer a challenge.
CREATE FUNCTION others_first_deadline(sale sales, instant timestamptz) RETURNS timestamptz LANGUAGE sql STABLE AS $$
  SELECT instant + interval '15 s' + (sale.min_answer_ms + sale.answer_spread_ms) * interval '1 ms'
$$;

-- The free units of each item. Of those, `delayed` are in their release delay, and `abandoned` go to other buyers first.
CREATE FUNCTION free_units(wanted_id uuid, instant timestamptz)
RETURNS TABLE (item_id uuid, free int, delayed int, abandoned int) LANGUAGE sql STABLE AS $$
  SELECT id, stock - held - sold,
    (SELECT coalesce(sum(units), 0)::int FROM jsonb_to_recordset(pending_releases(cooling, instant)) pending(units int)),
    CASE WHEN others_first_until > instant THEN abandoned_units ELSE 0 END
  FROM sale_items WHERE sale_id = wanted_id
$$;

-- Raises the sale's stock version, and returns it. The caller holds the sale's lock.
CREATE FUNCTION next_stock_version(wanted_id uuid) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  new_version bigint;
BEGIN
  UPDATE sales SET stock_version = stock_version + 1 WHERE id = wanted_id RETURNING stock_version INTO new_version;
  RETURN new_version;
END $$;

-- Every change to the free units goes through here. The caller holds the sale's lock. Returns the sale's new stock version.
CREATE FUNCTION move_stock(sale sales, instant timestamptz, moves item_move[]) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
  UPDATE sale_items i SET
    stock = i.stock + m.stock,
    held = i.held + m.held,
    sold = i.sold + m.sold,
    cooling = CASE WHEN m.stock - m.held - m.sold <= 0 THEN i.cooling ELSE pending_releases(i.cooling, instant)
      || jsonb_build_object('units', m.stock - m.held - m.sold, 'untilMs', epoch_ms(instant) + release_delay_ms()) END,
    -- New orders take the abandoned units first.
    abandoned_units = greatest(m.abandoned, 0)
      + CASE WHEN i.others_first_until > instant THEN greatest(i.abandoned_units - greatest(m.held + m.sold, 0), 0) ELSE 0 END,
    others_first_until = CASE WHEN m.abandoned > 0 THEN others_first_deadline(sale, instant) ELSE i.others_first_until END
  FROM unnest(moves) m
  WHERE i.id = m.item_id AND i.sale_id = sale.id;
  RETURN next_stock_version(sale.id);
END $$;

-- Paying for a held order moves its units from held to sold, and changes no free count. So a payment leaves the item's
-- row to the purchases, and counts its units in `paid_units`. The view `item_counts` adds the two tables up.

-- Each connection has its own rows, so no payment waits for another. The caller shares the sale's payment lock.
CREATE FUNCTION add_paid_units(moves item_move[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO paid_units AS p (item_id, backend, units)
  SELECT m.item_id, pg_backend_pid(), sum(m.sold) FROM unnest(moves) m GROUP BY m.item_id
  ON CONFLICT (item_id, backend) DO UPDATE SET units = p.units + excluded.units;
END $$;

-- Moves a sale's rows of `paid_units` into its items' counters. What `item_counts` shows does not change.
CREATE FUNCTION roll_up_paid_units(wanted_id uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM lock_sale(wanted_id);
  WITH removed AS (
    DELETE FROM paid_units WHERE (item_id, backend) IN (
      SELECT item_id, backend FROM paid_units WHERE item_id IN (SELECT id FROM sale_items WHERE sale_id = wanted_id)
      FOR UPDATE SKIP LOCKED)
    RETURNING item_id, units)
  UPDATE sale_items SET held = held - paid.units, sold = sold + paid.units
  FROM (SELECT item_id, sum(units) AS units FROM removed GROUP BY item_id) paid WHERE id = paid.item_id;
END $$;
