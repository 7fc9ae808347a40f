import { PREPARED, type Tx } from '../../infra/postgres/database.js';
import { sqlArray, sqlName } from '../../infra/postgres/sql-functions.js';

/** An `item_move` of stock.sql. */
export interface ItemMove {
  itemId: string;
  stock?: number;
  held?: number;
  sold?: number;
  abandoned?: number;
}

/** A `holding_move` of allowances.sql. */
export interface HoldingMove {
  holderId: string;
  units: number;
  abandoned: number;
  abandonedItemIds: string[];
}

export const toItemRow = ({ itemId, stock = 0, held = 0, sold = 0, abandoned = 0 }: ItemMove): object => ({
  item_id: itemId,
  stock,
  held,
  sold,
  abandoned,
});

export const toHoldingRow = ({ holderId, units, abandoned, abandonedItemIds }: HoldingMove): object => ({
  holder_id: holderId,
  units,
  abandoned,
  abandoned_item_ids: abandonedItemIds,
});

/** The caller holds the sale's lock. */
export async function moveStock(tx: Tx, saleId: string, nowMs: number, items: ItemMove[]): Promise<void> {
  await tx.$executeRaw`${PREPARED}
    SELECT ${sqlName('move_stock')}(sales, ${new Date(nowMs)}::timestamptz, ${sqlArray('item_move', items.map(toItemRow))})
    FROM sales WHERE id = ${saleId}::uuid`;
}

/** For a sale that has not opened, and is locked or new. */
export async function setInitialStock(
  tx: Tx,
  saleId: string,
  items: { sku: string; stock: number }[],
): Promise<void> {
  await tx.$executeRaw`
    WITH stocked AS (
      UPDATE sale_items i SET stock = given.stock
      FROM json_to_recordset(${JSON.stringify(items)}::json) given(sku text, stock int)
      WHERE i.sale_id = ${saleId}::uuid AND i.sku = given.sku)
    SELECT ${sqlName('next_stock_version')}(${saleId}::uuid)`;
}

/** Frees all units and allowances of a locked sale whose orders have been deleted. */
export async function resetStock(tx: Tx, saleId: string): Promise<void> {
  await tx.holding.deleteMany({ where: { saleId } });
  await tx.$executeRaw`SELECT ${sqlName('roll_up_paid_units')}(${saleId}::uuid)`;
  await tx.saleItem.updateMany({ where: { saleId }, data: { held: 0, sold: 0 } });
  await tx.$executeRaw`SELECT ${sqlName('next_stock_version')}(${saleId}::uuid)`;
}
