ALTER TABLE presale_buyers ADD seq bigserial;
-- On the id as text, so that stale statistics cannot lead a search for one buyer through this index and the whole list.
CREATE INDEX presale_buyers_in_order ON presale_buyers ((sale_id::text), seq);

CREATE TABLE presale_removals (
  sale_id uuid NOT NULL,
  seq bigint NOT NULL,
  removed_seq bigint NOT NULL,
  PRIMARY KEY (sale_id, seq)
);

CREATE TABLE presale_lists (
  sale_id uuid PRIMARY KEY,
  length integer NOT NULL DEFAULT 0,
  removals integer NOT NULL DEFAULT 0,
  generation integer NOT NULL DEFAULT 0
);
INSERT INTO presale_lists (sale_id, length) SELECT sale_id, count(*) FROM presale_buyers GROUP BY sale_id;
