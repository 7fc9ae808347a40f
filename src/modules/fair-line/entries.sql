-- Whether the buyer, or any account of the person, is waiting or has a turn. Either may be null.
CREATE FUNCTION is_in_line(wanted_sale_id uuid, buyer text, person text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  -- IS TRUE stops the planner from using the indexes by sale.
  RETURN EXISTS (
    SELECT FROM line_entries WHERE (buyer_id = buyer COLLATE "C" OR person_id = person)
      AND (sale_id = wanted_sale_id AND state IN ('WAITING', 'GRANTED')) IS TRUE);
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
