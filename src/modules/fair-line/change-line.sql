-- A buyer's request to join the fair line or, without `lines`, to leave it. `n` is its place in the batch, from 1.
CREATE TYPE line_command AS (
  n int, buyer_id text, person_id text, lines jsonb, has_answer boolean, answer_issued_ms float8, deadline_ms bigint);

-- The rules of joining and leaving. Returns a `Verdict` of fair-line-command-queue.ts for each command.
CREATE FUNCTION check_line_commands(sale sales, instant timestamptz, commands line_command[]) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN ARRAY(
    SELECT CASE
      -- The caller may have given up by now, asked again and been refused.
      WHEN c.deadline_ms <= epoch_ms(instant) THEN 'PAST_DEADLINE'
      WHEN c.lines IS NULL THEN CASE WHEN e.state IN ('WAITING', 'GRANTED') THEN 'LEAVE' ELSE 'UNCHANGED' END
      WHEN e.state IN ('WAITING', 'GRANTED') AND wish_of(e.lines) = wish_of(c.lines) THEN 'UNCHANGED'
      WHEN NOT sale.published OR sale.admission <> 'FAIR_LINE' OR instant >= sale.ends_at THEN 'NOT_OPEN'
      WHEN e.state = 'GRANTED' THEN 'TURN_UNDER_WAY'
      WHEN a.abandons_left <= 0 OR a.units_left < (SELECT sum(quantity) FROM jsonb_to_recordset(c.lines) l(quantity int))
        THEN 'LIMIT_REACHED'
      WHEN e.state = 'WAITING' THEN 'SWITCH'
      -- A turn holds units too. Each turn that led to an order which still stands accounts for at least one unit.
      WHEN e.turn > 0 AND e.turn - (SELECT sale.limit_per_buyer - units_left FROM allowance_of(sale, c.buyer_id, NULL))
        >= sale.max_abandoned_holds THEN 'TOO_MANY_TURNS'
      WHEN c.person_id IS NOT NULL AND is_in_line(sale.id, NULL, c.person_id) THEN 'PERSON_IN_LINE'
      -- Joining uses up every challenge that was issued before it.
      WHEN NOT c.has_answer OR c.answer_issued_ms < epoch_ms(e.joined_at) THEN 'INVALID_CHALLENGE'
      ELSE 'JOIN'
    END
    FROM unnest(commands) c
      CROSS JOIN allowance_of(sale, c.buyer_id, c.person_id) a
      LEFT JOIN entry_of(sale.id, c.buyer_id) e ON true
    ORDER BY c.n);
END $$;

-- Commits a batch that has each buyer and each person once, and returns the verdicts. It is one call, so the sale's
-- lock is never held across a round trip.
CREATE FUNCTION change_line(wanted_id uuid, commands line_command[]) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  sale sales := lock_sale(wanted_id);
  -- The time of taking the lock decides who is in the draw. A buyer who joins after the start goes to the end.
  instant timestamptz := current_instant();
  is_before_start boolean := instant < sale.starts_at;
  verdicts text[] := check_line_commands(sale, instant, commands);
  new_version bigint;
BEGIN
  IF verdicts && ARRAY['JOIN', 'SWITCH'] THEN
    new_version := next_stock_version(sale.id);
  END IF;

  IF 'JOIN' = ANY (verdicts) THEN
    INSERT INTO line_entries (ticket, sale_id, buyer_id, person_id, version, state, lines, wish, lot, place, joined_at, turn)
    SELECT j.ticket, sale.id, j.buyer_id, j.person_id, new_version, 'WAITING', j.lines, wish_of(j.lines),
      CASE WHEN is_before_start THEN lot_of(sale.draw_seed, j.ticket) ELSE j.lot END,
      CASE WHEN is_before_start THEN lot_of(sale.draw_seed, j.ticket)
        ELSE 'z' || lpad(sale.stock_version::text, 16, '0') || lpad(j.n::text, 4, '0') END,
      instant, 0
    FROM (
      SELECT c.*, coalesce(e.ticket, gen_random_uuid()) AS ticket, e.lot
      FROM unnest(commands) c LEFT JOIN entry_of(sale.id, c.buyer_id) e ON true WHERE verdicts[c.n] = 'JOIN') j
    ON CONFLICT (ticket) DO UPDATE SET (person_id, version, state, lines, wish, lot, place, joined_at) = (
      excluded.person_id, excluded.version, excluded.state, excluded.lines, excluded.wish, excluded.lot, excluded.place,
      excluded.joined_at);
  END IF;

  IF 'SWITCH' = ANY (verdicts) THEN
    UPDATE line_entries SET lines = c.lines, wish = wish_of(c.lines), version = new_version
    FROM unnest(commands) c, entry_of(sale.id, c.buyer_id) e WHERE verdicts[c.n] = 'SWITCH' AND line_entries.ticket = e.ticket;
  END IF;

  IF 'LEAVE' = ANY (verdicts) THEN
    PERFORM remove_from_line(sale, instant, 'LEFT', ARRAY(
      SELECT e.ticket FROM unnest(commands) c, entry_of(sale.id, c.buyer_id) e WHERE verdicts[c.n] = 'LEAVE'));
  END IF;
  RETURN verdicts;
END $$;

-- `lotOf` in lots.ts checks this.
CREATE FUNCTION lot_of(seed uuid, ticket uuid) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT left(encode(sha256((seed::text || ':' || ticket::text)::bytea), 'hex'), 32)
$$;
