CREATE TABLE paid_units (
  item_id uuid NOT NULL,
  backend integer NOT NULL,
  units integer NOT NULL CHECK (units > 0),
  PRIMARY KEY (item_id, backend)
);

-- A refund can restock units that are still counted in `paid_units`.
ALTER TABLE sale_items DROP CONSTRAINT sale_items_sold_check;

-- The exact counts of each item.
CREATE VIEW item_counts AS
SELECT i.id, i.sale_id, i.sku, i.stock, i.held - paid.units AS held, i.sold + paid.units AS sold
FROM sale_items i, LATERAL (SELECT coalesce(sum(units), 0)::int AS units FROM paid_units WHERE item_id = i.id) paid;
