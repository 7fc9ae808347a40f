-- When the buyer's turn with this number ends. No row, if it has been used, missed or given up.
CREATE FUNCTION turn_of(wanted_sale_id uuid, buyer text, wanted_turn int)
RETURNS TABLE (ticket uuid, ends_at timestamptz) LANGUAGE sql STABLE AS $$
  SELECT ticket, turn_ends_at FROM entry_of(wanted_sale_id, buyer)
  WHERE wanted_turn IS NOT NULL AND turn = wanted_turn AND state = 'GRANTED'
$$;

-- A turn's units count as held, like an unpaid order's. `sign` is 1 to hold these entries' units, and -1 to release them.
-- Returns the sale's new stock version. The caller holds the sale's lock.
CREATE FUNCTION hold_for_turns(sale sales, instant timestamptz, tickets uuid[], sign int) RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
  RETURN move_stock(sale, instant, ARRAY(
    SELECT ROW(l."itemId", 0, sign * sum(l.quantity), 0, 0)::item_move
    FROM line_entries e, jsonb_to_recordset(e.lines) l("itemId" uuid, quantity int)
    WHERE e.ticket = ANY (tickets) GROUP BY l."itemId"));
END $$;

-- Ends turns in which their buyers have ordered. The caller holds the sale's lock.
CREATE FUNCTION use_turns(tickets uuid[], stock_version bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  UPDATE line_entries SET state = 'USED', turn_ends_at = NULL, version = stock_version WHERE ticket = ANY (tickets);
END $$;
