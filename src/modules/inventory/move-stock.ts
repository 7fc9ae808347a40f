import { PREPARED, Prisma, type Tx } from '../../infra/postgres/database.js';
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

const NO_MOVE = { stock: 0, held: 0, sold: 0, abandoned: 0 };

/** Applies the net effect of some changes. The caller holds the sale's lock. */
export async function moveStock(
  tx: Tx,
  saleId: string,
  nowMs: number,
  items: ItemMove[],
  holdings: HoldingMove[] = [],
): Promise<void> {
  if (items.length === 0 && holdings.length === 0) return;
  const itemRows = items.map(({ itemId, ...move }) => ({ item_id: itemId, ...NO_MOVE, ...move }));
  const holdingRows = holdings.map(({ holderId, abandonedItemIds, ...move }) => ({
    holder_id: holderId,
    abandoned_item_ids: abandonedItemIds,
    ...move,
  }));
  await tx.$executeRaw`${PREPARED}
    SELECT ${sqlName('move_stock')}(sales, instant, ${sqlArray('item_move', itemRows)}),
      ${sqlName('move_holdings')}(sales, instant, ${sqlArray('holding_move', holdingRows)})
    FROM sales, CAST(${new Date(nowMs)} AS timestamptz) instant WHERE id = ${saleId}::uuid`;
}

/** A statement that raises a locked sale's `stock_version`, and returns it. */
export const bumpStockVersion = (saleId: string): Prisma.Sql => Prisma.sql`
  UPDATE sales SET stock_version = stock_version + 1 WHERE id = ${saleId}::uuid RETURNING stock_version`;

/** Frees all units and allowances of a locked sale whose orders have been deleted. */
export async function resetStock(tx: Tx, saleId: string): Promise<void> {
  await tx.holding.deleteMany({ where: { saleId } });
  await tx.saleItem.updateMany({ where: { saleId }, data: { held: 0, sold: 0 } });
  await tx.$executeRaw(bumpStockVersion(saleId));
}
