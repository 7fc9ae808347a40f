-- No row, if the buyer has never joined.
CREATE FUNCTION entry_of(wanted_sale_id uuid, buyer text) RETURNS SETOF line_entries LANGUAGE sql STABLE AS $$
  -- IS TRUE stops the planner from using the indexes by sale.
  SELECT * FROM line_entries WHERE buyer_id = buyer COLLATE "C" AND (sale_id = wanted_sale_id) IS TRUE LIMIT 1
$$;

-- Whether the buyer, or any account of the person, is waiting or has a turn. Either may be null.
CREATE FUNCTION is_in_line(wanted_sale_id uuid, buyer text, person text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN EXISTS (
    SELECT FROM line_entries WHERE (buyer_id = buyer COLLATE "C" OR person_id = person)
      AND (sale_id = wanted_sale_id AND state IN ('WAITING', 'GRANTED')) IS TRUE);
END $$;

-- A digest of some order lines, whatever their order.
CREATE FUNCTION wish_of(lines jsonb) RETURNS uuid LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN md5((SELECT jsonb_agg(l ORDER BY l) FROM jsonb_array_elements(lines) l)::text)::uuid;
END $$;

-- Each distinct set of lines that buyers wait for. One index lookup each.
CREATE FUNCTION wishes_in(wanted_sale_id uuid) RETURNS TABLE (wish uuid, lines jsonb) LANGUAGE sql STABLE AS $$
  WITH RECURSIVE wishes AS (
    (SELECT wish, lines FROM line_entries WHERE sale_id = wanted_sale_id AND wish IS NOT NULL ORDER BY wish LIMIT 1)
    UNION ALL
    SELECT next.* FROM wishes last, LATERAL (
      SELECT wish, lines FROM line_entries WHERE sale_id = wanted_sale_id AND wish > last.wish ORDER BY wish LIMIT 1) next)
  SELECT * FROM wishes
$$;

-- The items that somebody in a sale's fair line is waiting for.
CREATE FUNCTION awaited_items(wanted_sale_id uuid) RETURNS uuid[] LANGUAGE sql STABLE AS $$
  SELECT ARRAY(SELECT DISTINCT l."itemId" FROM wishes_in(wanted_sale_id) w, jsonb_to_recordset(w.lines) l("itemId" uuid))
$$;

-- Ends these entries' places or turns. Leaving before the start leaves the draw too. The caller holds the sale's lock.
CREATE FUNCTION remove_from_line(sale sales, instant timestamptz, new_state line_state, tickets uuid[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  new_version bigint := hold_for_turns(
    sale, instant, ARRAY(SELECT ticket FROM line_entries WHERE ticket = ANY (tickets) AND state = 'GRANTED'), -1);
BEGIN
  UPDATE line_entries SET state = new_state, wish = NULL, turn_ends_at = NULL, version = new_version,
    lot = CASE WHEN instant >= sale.starts_at THEN lot END
  WHERE ticket = ANY (tickets);
END $$;
