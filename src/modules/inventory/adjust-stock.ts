import { badInput, notFound } from '../../api/errors.js';
import { checked, idempotencyKey as idempotencyKeyRule, isId, MAX_INT } from '../../api/input.js';
import type { Db } from '../../infra/postgres/database.js';
import { type Counts, freeUnits, readSale, type SaleRecord, withSaleLock } from '../catalog/index.js';
import { moveStock } from './move-stock.js';

export interface Adjustment {
  itemId: string;
  units: number;
  idempotencyKey: string;
}

/** Adds or withdraws units once per idempotency key, and returns the item's sale after the change. */
export async function adjustStock(db: Db, adjustment: Adjustment): Promise<SaleRecord> {
  const { itemId, units, idempotencyKey } = adjustment;
  checked('idempotencyKey', idempotencyKeyRule, idempotencyKey);
  if (units === 0) throw badInput('units', 'must not be 0');
  const item =
    isId(itemId) && (await db.saleItem.findUnique({ where: { id: itemId }, select: { saleId: true } }));
  if (!item) throw notFound('itemId', 'item');

  return withSaleLock(db, item.saleId, async (tx, nowMs) => {
    const sale = await readSale(tx, item.saleId);
    const earlier = await tx.stockAdjustment.findUnique({
      where: { itemId_idempotencyKey: { itemId, idempotencyKey } },
    });
    if (earlier?.units === units) return sale;
    if (earlier) throw badInput('idempotencyKey', 'was already used with other units');

    const counts: Counts | undefined = sale.stock.items[itemId];
    if (!counts) throw notFound('itemId', 'item');
    if (freeUnits(counts) + units < 0)
      throw badInput('units', `can withdraw only free units, and there are ${freeUnits(counts)}`);
    if (counts.stock + units > MAX_INT) throw badInput('units', `would take the stock past ${MAX_INT}`);

    await tx.stockAdjustment.create({ data: adjustment });
    await moveStock(tx, sale.id, nowMs, [{ itemId, stock: units }]);
    return readSale(tx, sale.id);
  });
}
