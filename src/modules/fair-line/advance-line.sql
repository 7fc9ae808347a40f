-- Ends up to `max_turns` overdue turns, and grants up to as many. Returns how many entries changed. It is one call, so
-- the sale's lock is never held across a round trip. turn-scheduler.ts explains the other arguments.
CREATE FUNCTION advance_line(wanted_id uuid, max_turns int, outage_ms int, catch_up_ms int) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
  sale sales := lock_sale(wanted_id);
  instant timestamptz := current_instant();
  last_served_at timestamptz := (SELECT served_at FROM uptime WHERE id);
  -- Turns expire by the same clock as holds, and all end with the sale.
  due_at timestamptz := CASE WHEN instant >= sale.ends_at THEN 'infinity' ELSE least(sale.paused_at, last_served_at) END;
  overdue uuid[] := ARRAY(
    SELECT ticket FROM line_entries WHERE sale_id = sale.id AND turn_ends_at <= due_at ORDER BY turn_ends_at LIMIT max_turns);
BEGIN
  IF cardinality(overdue) > 0 THEN
    PERFORM publish_turns(sale, instant, 'TURN_MISSED', overdue);
    PERFORM remove_from_line(sale, instant, 'MISSED', overdue);
  END IF;
  IF is_open_at(sale, instant) AND epoch_ms(instant) - epoch_ms(last_served_at) <= outage_ms THEN
    RETURN cardinality(overdue) + grant_turns(sale, instant, max_turns, catch_up_ms);
  END IF;
  RETURN cardinality(overdue);
END $$;

-- The first entries whose units are all free. Each wish has its own queue, so other entries are never read.
CREATE FUNCTION grantable_entries(wanted_sale_id uuid, max_turns int) RETURNS SETOF line_entries LANGUAGE sql STABLE AS $$
  WITH supply AS (SELECT jsonb_object_agg(item_id, free) AS by_item FROM free_units(wanted_sale_id, now()) WHERE free > 0)
  SELECT queue.* FROM wishes_in(wanted_sale_id) w, LATERAL (
    SELECT min(coalesce(((SELECT by_item FROM supply) ->> "itemId")::int, 0) / quantity) AS turns
    FROM jsonb_to_recordset(w.lines) l("itemId" text, quantity int)) room, LATERAL (
    SELECT * FROM line_entries WHERE sale_id = wanted_sale_id AND wish = w.wish
    ORDER BY place LIMIT least(room.turns, max_turns)) queue
  WHERE (SELECT by_item FROM supply) IS NOT NULL
  ORDER BY place LIMIT max_turns
$$;

-- Returns how many entries changed. The caller holds the sale's lock.
CREATE FUNCTION grant_turns(sale sales, instant timestamptz, max_turns int, catch_up_ms int) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
  now_ms bigint := epoch_ms(instant);
  gap_ms float8 := coalesce(1000::float8 / sale.turns_per_second, 0);
  next_ms float8 := greatest(sale.next_turn_ms, now_ms - catch_up_ms);
  candidates line_entries[] := ARRAY(SELECT e FROM grantable_entries(sale.id, max_turns) e ORDER BY e.place);
  candidate line_entries;
  ineligible uuid[];
  free_by_item jsonb := (SELECT jsonb_object_agg(item_id, free) FROM free_units(sale.id, instant));
  free_after jsonb;
  granted uuid[] := '{}';
  new_version bigint;
BEGIN
  -- A turn for a buyer who could not order would only keep units from others.
  ineligible := ARRAY(
    SELECT e.ticket FROM unnest(candidates) e, allowance_of(sale, e.buyer_id COLLATE "default", e.person_id) a
    WHERE a.abandons_left <= 0
      OR (SELECT true FROM blocks WHERE kind = 'BUYER' AND value = e.buyer_id COLLATE "default")
      -- A buyer who was admitted by a JWT claim cannot be checked without the JWT.
      OR (sale.presale IS NOT NULL AND sale.presale ->> 'claim' IS NULL
        AND (SELECT true FROM presale_buyers p WHERE p.sale_id = sale.id AND p.buyer_id = e.buyer_id COLLATE "default") IS NULL));
  IF cardinality(ineligible) > 0 THEN
    PERFORM remove_from_line(sale, instant, 'LEFT', ineligible);
    -- Buyers behind them with the same wish were not read, and may now be next. So grant nothing in this round.
    RETURN cardinality(ineligible);
  END IF;

  FOREACH candidate IN ARRAY candidates LOOP
    EXIT WHEN next_ms > now_ms;
    SELECT jsonb_object_agg(l."itemId", units) INTO free_after
    FROM jsonb_to_recordset(candidate.lines) l("itemId" text, quantity int),
      LATERAL (SELECT (free_by_item ->> l."itemId")::int - l.quantity AS units) remaining
    HAVING min(units) >= 0;
    CONTINUE WHEN NOT FOUND;
    free_by_item := free_by_item || free_after;
    granted := array_append(granted, candidate.ticket);
    next_ms := next_ms + gap_ms;
  END LOOP;
  IF cardinality(granted) = 0 THEN
    RETURN 0;
  END IF;

  new_version := hold_for_turns(sale, instant, granted, 1);
  UPDATE line_entries SET state = 'GRANTED', wish = NULL, version = new_version, turn = turn + 1,
    turn_ends_at = instant + sale.turn_seconds * interval '1 s'
  WHERE ticket = ANY (granted);
  PERFORM publish_turns(sale, instant, 'TURN_GRANTED', granted);
  IF gap_ms > 0 THEN
    UPDATE sales SET next_turn_ms = next_ms WHERE id = sale.id;
  END IF;
  RETURN cardinality(granted);
END $$;

-- Puts a `TurnEvent` of turn-scheduler.ts in the outbox for each of these entries, which have turns.
CREATE FUNCTION publish_turns(sale sales, instant timestamptz, event text, tickets uuid[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO outbox (events)
  SELECT json_agg(json_build_object('event', event, 'saleId', sale.id, 'ticket', ticket, 'turn', turn, 'lines', lines,
    'expiresAtMs', epoch_ms(least(turn_ends_at, sale.ends_at)), 'at', epoch_ms(instant)) ORDER BY place)
  FROM line_entries WHERE ticket = ANY (tickets);
END $$;
