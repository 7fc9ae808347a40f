import { Int, Mutation, Resolver } from 'type-graphql';
import { BuyerIds, buyerIdsRule, newBuyerIdsRule } from '../api/buyer-id.js';
import { checked } from '../api/input.js';
import { Allow } from '../api/roles.js';
import type { Catalog } from '../catalog/catalog.js';
import { SaleId } from '../catalog/sale-id.js';
import type { Db, Tx } from '../platform/database.js';
import { changePresaleList, listBuyers } from './presale-list.js';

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
    const ids = checked('buyerIds', newBuyerIdsRule, buyerIds);
    return this.change(saleId, (tx) => listBuyers(tx, saleId, ids));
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

  private change(saleId: string, write: (tx: Tx) => Promise<unknown>): Promise<number> {
    return this.catalog.edit(changePresaleList(this.db, saleId, write));
  }
}
