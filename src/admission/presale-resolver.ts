import { Int, Mutation, Resolver } from 'type-graphql';
import { BuyerIds, buyerIdsRule } from '../api/buyer-id.js';
import { badInput } from '../api/errors.js';
import { checked } from '../api/input.js';
import { Allow } from '../api/roles.js';
import type { Catalog } from '../catalog/catalog.js';
import { readSale, requireSaleRow } from '../catalog/read-sales.js';
import { SaleId } from '../catalog/sale-id.js';
import { withSaleLock } from '../catalog/sale-lock.js';
import type { Db, Tx } from '../platform/database.js';
import { transact } from '../platform/transact.js';
import { MAX_LISTED_BUYERS } from './presales.js';

@Resolver()
export class PresaleResolver {
  constructor(
    private readonly db: Db,
    private readonly catalog: Catalog,
  ) {}

  @Allow('SALES')
  @Mutation(() => Int, {
    description: "Admin. Adds buyers to a presale's list, of 1,000,000 at most, and returns its length.",
  })
  addToPresale(@SaleId() saleId: string, @BuyerIds() buyerIds: string[]): Promise<number> {
    const ids = checked('buyerIds', buyerIdsRule, buyerIds);
    return this.change(
      saleId,
      (tx) => tx.$executeRaw`
      INSERT INTO presale_buyers SELECT ${saleId}::uuid, id FROM unnest(${ids}::text[]) id ORDER BY id ON CONFLICT DO NOTHING`,
    );
  }

  @Allow('SALES')
  @Mutation(() => Int, {
    description: "Admin. Takes buyers off a presale's list, and returns its length. Their orders stand.",
  })
  removeFromPresale(@SaleId() saleId: string, @BuyerIds() buyerIds: string[]): Promise<number> {
    const ids = checked('buyerIds', buyerIdsRule, buyerIds);
    return this.change(saleId, (tx) =>
      tx.presaleBuyer.deleteMany({ where: { saleId, buyerId: { in: ids } } }),
    );
  }

  /** The list is written first, without the sale's lock, so that a long upload does not hold up purchases. */
  private async change(saleId: string, write: (tx: Tx) => Promise<unknown>): Promise<number> {
    await requireSaleRow(this.db, saleId);
    if (!(await readSale(this.db, saleId)).presale)
      throw badInput('saleId', 'names a sale that is open to all; give it a `presale` first');
    const length = await transact(this.db, async (tx) => {
      await write(tx);
      const count = await tx.presaleBuyer.count({ where: { saleId } });
      if (count > MAX_LISTED_BUYERS)
        throw badInput('buyerIds', `would make the list longer than ${MAX_LISTED_BUYERS}`);
      return count;
    });
    await this.catalog.edit(
      withSaleLock(this.db, saleId, (tx) =>
        tx.sale.updateMany({ where: { id: saleId }, data: { presaleVersion: { increment: 1 } } }),
      ),
    );
    return length;
  }
}
