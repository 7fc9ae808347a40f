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
}

/** Applies the net effect of some changes, under the sale's lock. */
export async function moveStock(
  tx: Tx,
  saleId: string,
  nowMs: number,
  items: ItemMove[],
  holdings: HoldingMove[] = [],
): Promise<void> {
  if (items.length === 0 && holdings.length === 0) return;
  const itemRows = items.map(({ itemId, stock = 0, held = 0, sold = 0, abandoned = 0 }) => ({
    item_id: itemId,
    stock,
    held,
    sold,
    abandoned,
  }));
  const holdingRows = holdings.map(({ holderId, units, abandoned }) => ({
    holder_id: holderId,
    units,
    abandoned,
  }));
  await tx.$executeRaw`${PREPARED}
    SELECT ${sqlName('move_stock')}(sales, instant, ${sqlArray('item_move', itemRows)}),
      ${sqlName('move_holdings')}(sales, instant, ${sqlArray('holding_move', holdingRows)})
    FROM sales, CAST(${new Date(nowMs)} AS timestamptz) instant WHERE id = ${saleId}::uuid`;
}
