-- When the buyer's turn with this number ends. No row, if it has been used, missed or given up.
CREATE FUNCTION turn_of(wanted_sale_id uuid, buyer text, wanted_turn int)
RETURNS TABLE (ticket uuid, ends_at timestamptz) LANGUAGE sql STABLE AS $$
  SELECT ticket, turn_ends_at FROM line_entries
  -- IS TRUE makes the planner use the index by buyer.
  WHERE wanted_turn IS NOT NULL AND buyer_id = buyer COLLATE "C"
    AND (sale_id = wanted_sale_id AND turn = wanted_turn AND state = 'GRANTED') IS TRUE
  LIMIT 1
$$;

-- Ends turns in which their buyers have ordered. The caller holds the sale's lock.
CREATE FUNCTION use_turns(tickets uuid[], stock_version bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  UPDATE line_entries SET state = 'USED', turn_ends_at = NULL, version = stock_version WHERE ticket = ANY (tickets);
END $$;
