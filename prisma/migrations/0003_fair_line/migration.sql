CREATE TYPE admission AS ENUM ('FIRST_COME', 'FAIR_LINE');
CREATE TYPE line_state AS ENUM ('WAITING', 'GRANTED', 'USED', 'MISSED', 'LEFT');

ALTER TABLE sales
  ADD admission admission NOT NULL DEFAULT 'FIRST_COME',
  ADD turn_seconds integer NOT NULL DEFAULT 120 CHECK (turn_seconds > 0),
  ADD turns_per_second integer CHECK (turns_per_second > 0),
  ADD next_turn_ms double precision NOT NULL DEFAULT 0,
  ADD draw_seed uuid NOT NULL DEFAULT gen_random_uuid(),
  ADD line_secret uuid NOT NULL DEFAULT gen_random_uuid();

CREATE TABLE line_entries (
  ticket uuid PRIMARY KEY,
  sale_id uuid NOT NULL,
  buyer_id text COLLATE "C" NOT NULL,
  person_id text,
  version bigint NOT NULL,
  state line_state NOT NULL,
  lines jsonb NOT NULL,
  lot text COLLATE "C",
  place text COLLATE "C" NOT NULL,
  wish uuid,
  joined_at timestamptz(3) NOT NULL,
  turn integer NOT NULL,
  turn_ends_at timestamptz(3),
  UNIQUE (buyer_id, sale_id),
  CONSTRAINT waits_while_waiting CHECK ((state = 'WAITING') = (wish IS NOT NULL)),
  CONSTRAINT deadline_while_granted CHECK ((state = 'GRANTED') = (turn_ends_at IS NOT NULL))
);
CREATE INDEX ON line_entries (sale_id, version);
CREATE INDEX ON line_entries (sale_id, turn_ends_at);
CREATE INDEX ON line_entries (sale_id, wish, place);
CREATE INDEX ON line_entries (person_id);
