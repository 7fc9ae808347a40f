-- SKUs no longer start or end with padding, so stored ones must not either, or no input could name them.
-- Where two SKUs of a sale differ only in padding, one keeps its padding, so that both items stay.
WITH trimmed AS (
  SELECT id, sale_id, position, sku AS padded, regexp_replace(sku, format('^%1$s+|%1$s+$', padding), '', 'g') AS sku
  FROM sale_items, (VALUES (
    '[\t-\r \u00a0\u1680\u2000-\u200b\u200e\u200f\u2028-\u202f\u205f\u2060\u2066-\u2069\u3000\ufeff]'
  )) AS class (padding)
), chosen AS (
  SELECT DISTINCT ON (sale_id, sku) id, sku FROM trimmed WHERE sku <> ''
  ORDER BY sale_id, sku, padded = sku DESC, position
)
UPDATE sale_items SET sku = chosen.sku FROM chosen WHERE sale_items.id = chosen.id AND sale_items.sku <> chosen.sku;
