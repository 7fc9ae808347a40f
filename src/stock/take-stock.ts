import { ITEM_COUNTS_JSON } from '../catalog/read-sales.js';
import { Prisma } from '../platform/database.js';
import { takeableUnits } from './stock.js';

/**
 * CTEs that follow `lockedSale` and one named `eligible` (n, buyer_id, person_id, units, lines, is_paid, turn), which has each
 * buyer and person once. A row with a turn has its units set aside already, as held.
 * They take stock, and both allowances, for as many of its rows as fit, in order.
 * `admitted` is those rows, and `stock_after.stock` the sale's `Stock` afterwards.
 *
 * The statement may have waited for the lock, so its snapshot can be old. Items are locked, which
 * reads them anew; a holding that grew meanwhile breaks its CHECK and fails the statement.
 */
export const TAKE_STOCK = Prisma.sql`
  items AS MATERIALIZED (
    SELECT id, stock, held, sold, cooling FROM sale_items WHERE sale_id = (SELECT id FROM sale) FOR NO KEY UPDATE),
  takeable AS MATERIALIZED (
    SELECT i.id, ${takeableUnits(Prisma.sql`clock.now_ms`)} AS units FROM items i, clock),
  allowed AS MATERIALIZED (
    SELECT e.* FROM eligible e, sale
    WHERE e.units <= sale.limit_per_buyer
      - coalesce(greatest(
        (SELECT h.units FROM holdings h WHERE h.sale_id = sale.id AND h.buyer_id = e.buyer_id),
        (SELECT h.units FROM holdings h WHERE h.sale_id = sale.id AND h.buyer_id = e.person_id)), 0)),
  wanted AS MATERIALIZED (
    SELECT a.n, a.is_paid, a.turn IS NOT NULL AS is_set_aside, l."itemId" AS item_id, l.quantity,
      sum(l.quantity) OVER (PARTITION BY l."itemId" ORDER BY a.n) AS running_total
    FROM allowed a, jsonb_to_recordset(a.lines) l("itemId" uuid, quantity int)),
  unmet AS MATERIALIZED (
    SELECT w.n FROM wanted w LEFT JOIN takeable t ON t.id = w.item_id
    WHERE NOT w.is_set_aside AND w.running_total > coalesce(t.units, 0)),
  admitted AS MATERIALIZED (
    SELECT * FROM allowed WHERE n NOT IN (SELECT n FROM unmet)),
  taken AS MATERIALIZED (
    SELECT item_id, sum(quantity * ((NOT is_paid)::int - is_set_aside::int)) AS held, sum(quantity * is_paid::int) AS sold
    FROM wanted WHERE n NOT IN (SELECT n FROM unmet) GROUP BY item_id),
  take_units AS (
    UPDATE sale_items i SET held = i.held + t.held, sold = i.sold + t.sold
    FROM taken t WHERE i.id = t.item_id AND i.sale_id = (SELECT id FROM sale)),
  use_allowance AS (
    INSERT INTO holdings AS h (sale_id, buyer_id, units, max_units)
    SELECT sale.id, holder, a.units, sale.limit_per_buyer
    FROM admitted a, sale, LATERAL (VALUES (a.buyer_id), (a.person_id)) holders(holder) WHERE holder IS NOT NULL
    ON CONFLICT (sale_id, buyer_id) DO UPDATE SET units = h.units + excluded.units, max_units = excluded.max_units),
  new_version AS (
    UPDATE sales SET stock_version = stock_version + 1
    WHERE id = (SELECT id FROM sale) AND EXISTS (SELECT FROM taken) RETURNING stock_version),
  stock_after AS (
    SELECT jsonb_build_object(
      'version', coalesce((SELECT stock_version FROM new_version), (SELECT stock_version FROM sale)),
      'items', ${ITEM_COUNTS_JSON}) AS stock
    FROM (
      SELECT id, stock, items.held + coalesce(t.held, 0) AS held, items.sold + coalesce(t.sold, 0) AS sold
      FROM items LEFT JOIN taken t ON t.item_id = id) i)`;
