-- A holder is a buyer, or the person behind several accounts. Each has one row in `holdings` from their first order on.

-- What a buyer may still do in a sale, given their own holding and their person's. `person` may be null.
CREATE FUNCTION allowance_of(sale sales, buyer text, person text)
RETURNS TABLE (has_ordered boolean, units_left int, abandons_left int, others_first_until timestamptz, abandoned_item_ids uuid[])
LANGUAGE sql STABLE AS $$
  SELECT b.units IS NOT NULL,
    sale.limit_per_buyer - greatest(b.units, p.units, 0),
    sale.max_abandoned_holds - greatest(b.abandoned, p.abandoned, 0),
    greatest(b.others_first_until, p.others_first_until),
    b.abandoned_item_ids || p.abandoned_item_ids
  FROM (SELECT) one_row
    -- LIMIT makes each an index look-up, whatever the planner's statistics say.
    LEFT JOIN LATERAL (SELECT * FROM holdings WHERE sale_id = sale.id AND buyer_id = buyer LIMIT 1) b ON true
    LEFT JOIN LATERAL (SELECT * FROM holdings WHERE sale_id = sale.id AND buyer_id = person LIMIT 1) p ON true
$$;

-- By how much a holder's units, and their count of abandoned orders, change.
CREATE TYPE holding_move AS (holder_id text, units int, abandoned int, abandoned_item_ids uuid[]);

-- For new orders. The caller holds the sale's lock, and names each holder once.
CREATE FUNCTION add_holdings(sale sales, moves holding_move[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO holdings AS h (sale_id, buyer_id, units, max_units)
  SELECT sale.id, m.holder_id, m.units, sale.limit_per_buyer FROM unnest(moves) m
  ON CONFLICT (sale_id, buyer_id) DO UPDATE SET units = h.units + excluded.units, max_units = excluded.max_units;
END $$;

-- For changes to existing orders. The caller holds the sale's lock.
CREATE FUNCTION move_holdings(sale sales, instant timestamptz, moves holding_move[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  m holding_move;
BEGIN
  -- One row at a time: for a list, the planner may scan all of the sale's holdings.
  FOREACH m IN ARRAY moves LOOP
    UPDATE holdings SET
      units = units + m.units,
      max_units = sale.limit_per_buyer,
      -- Never below 0: an order that expired before this column existed can still be paid late.
      abandoned = greatest(abandoned + m.abandoned, 0),
      abandoned_item_ids = CASE WHEN others_first_until > instant THEN abandoned_item_ids END || m.abandoned_item_ids,
      others_first_until = CASE WHEN m.abandoned > 0 THEN others_first_deadline(sale, instant) ELSE others_first_until END
    WHERE sale_id = sale.id AND buyer_id = m.holder_id;
  END LOOP;
END $$;
