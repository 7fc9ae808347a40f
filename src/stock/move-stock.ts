import { PREPARED, Prisma, type Tx } from '../platform/database.js';
import { coolingWith } from './stock.js';

/** By how much each of an item's counters changes. */
export interface ItemMove {
  itemId: string;
  held: number;
  sold: number;
}

export interface AllowanceMove {
  buyerId: string;
  units: number;
}

/** Applies the net effect of some changes to orders, under the sale's lock. */
export async function moveStock(
  tx: Tx,
  saleId: string,
  nowMs: number,
  items: ItemMove[],
  allowances: AllowanceMove[],
): Promise<void> {
  if (items.length === 0 && allowances.length === 0) return;
  const unitsByBuyer = JSON.stringify(
    Object.fromEntries(allowances.map(({ buyerId, units }) => [buyerId, units])),
  );
  const freed = Prisma.sql`greatest(-m.held - m.sold, 0)`;
  await tx.$executeRaw`${PREPARED}
    WITH sale AS (
      UPDATE sales SET stock_version = stock_version + 1 WHERE id = ${saleId}::uuid RETURNING id, limit_per_buyer),
    items AS (
      UPDATE sale_items i
      SET held = i.held + m.held, sold = i.sold + m.sold, cooling = ${coolingWith(freed, Prisma.sql`${nowMs}::float8`)}
      FROM json_to_recordset(${JSON.stringify(items)}::json) m("itemId" uuid, held int, sold int)
      WHERE i.id = m."itemId")
    -- Each buyer with an order has a holding, so this always updates: an upsert is sure to go by the key.
    INSERT INTO holdings AS h (sale_id, buyer_id, units, max_units)
    SELECT sale.id, buyer_id, 0, sale.limit_per_buyer
    FROM sale, jsonb_object_keys(${unitsByBuyer}::jsonb) buyer_id
    ON CONFLICT (sale_id, buyer_id) DO UPDATE
    SET units = h.units + (${unitsByBuyer}::jsonb ->> h.buyer_id)::int, max_units = excluded.max_units`;
}

/** The units that each of these buyers holds or has paid for. */
export async function readAllowancesUsed(
  tx: Tx,
  saleId: string,
  buyerIds: string[],
): Promise<Map<string, number>> {
  if (buyerIds.length === 0) return new Map();
  // One look-up each. Given a list, the planner may walk all of the sale's holdings.
  const rows = await tx.$queryRaw<{ buyerId: string; units: number }[]>`${PREPARED}
    SELECT id AS "buyerId", units FROM unnest(${buyerIds}::text[]) id,
      LATERAL (SELECT units FROM holdings WHERE sale_id = ${saleId}::uuid AND buyer_id = id LIMIT 1) h`;
  return new Map(rows.map(({ buyerId, units }) => [buyerId, units]));
}
