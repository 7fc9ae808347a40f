ALTER TABLE sales ADD max_abandoned_holds integer NOT NULL DEFAULT 3 CHECK (max_abandoned_holds > 0);

ALTER TABLE holdings
  ADD abandoned integer NOT NULL DEFAULT 0,
  ADD abandoned_item_ids uuid[],
  ADD others_first_until timestamptz(3);

ALTER TABLE sale_items
  ADD abandoned_units integer NOT NULL DEFAULT 0,
  ADD others_first_until timestamptz(3);
