import { badInput } from '../api/errors.js';
import { readSale, requireSaleRow } from '../catalog/read-sales.js';
import { withSaleLock } from '../catalog/sale-lock.js';
import type { Db, Tx } from '../platform/database.js';
import { transact } from '../platform/transact.js';
import { MAX_LISTED_BUYERS } from './presales.js';

/** Returns how many were not on the list yet. */
export const listBuyers = (tx: Tx, saleId: string, buyerIds: string[]): Promise<number> => tx.$executeRaw`
  INSERT INTO presale_buyers SELECT ${saleId}::uuid, id FROM unnest(${buyerIds}::text[]) id ORDER BY id ON CONFLICT DO NOTHING`;

/**
 * Returns the list's new length. The list is written first, without the sale's lock, so that a long
 * upload does not hold up purchases.
 */
export async function changePresaleList(
  db: Db,
  saleId: string,
  write: (tx: Tx) => Promise<unknown>,
): Promise<number> {
  await requireSaleRow(db, saleId);
  if (!(await readSale(db, saleId)).presale)
    throw badInput('saleId', 'names a sale that is open to all; give it a `presale` first');
  const length = await transact(db, async (tx) => {
    await write(tx);
    const count = await tx.presaleBuyer.count({ where: { saleId } });
    if (count > MAX_LISTED_BUYERS)
      throw badInput('buyerIds', `would make the list longer than ${MAX_LISTED_BUYERS}`);
    return count;
  });
  await withSaleLock(db, saleId, (tx) =>
    tx.sale.updateMany({ where: { id: saleId }, data: { presaleVersion: { increment: 1 } } }),
  );
  return length;
}
