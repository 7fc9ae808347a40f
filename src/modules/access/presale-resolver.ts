import { LRUCache } from 'lru-cache';
import { Int, Mutation, Resolver } from 'type-graphql';
import { BuyerIds, buyerIdsRule, newBuyerIdsRule } from '../../api/buyer-id.js';
import { checked } from '../../api/input.js';
import { Allow } from '../../api/roles.js';
import { Batcher } from '../../infra/batcher.js';
import type { Db } from '../../infra/postgres/database.js';
import { type Catalog, SaleId } from '../catalog/index.js';
import { changePresaleList, type ListChange, type ListWriter } from './presale-list.js';

@Resolver()
export class PresaleResolver {
  /** One change at a time for each list, so that changes that wait for a long import share one connection. */
  private readonly queues = new LRUCache<string, Batcher<ListWriter, ListChange>>({
    max: 1000,
    memoMethod: (saleId) =>
      new Batcher({
        maxBatch: 1,
        maxQueue: 1000,
        run: (writers) => Promise.all(writers.map((write) => changePresaleList(this.db, saleId, write))),
      }),
  });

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
    return this.change(saleId, (edit) => edit.add(ids));
  }

  @Allow('SALES')
  @Mutation(() => Int, {
    description: "Admin. Removes buyers from a presale's list, and returns its length. Their orders stay.",
  })
  removeFromPresale(@SaleId() saleId: string, @BuyerIds() buyerIds: string[]): Promise<number> {
    const ids = checked('buyerIds', buyerIdsRule, buyerIds);
    return this.change(saleId, (edit) => edit.remove(ids));
  }

  private async change(saleId: string, write: ListWriter): Promise<number> {
    return (await this.catalog.edit(this.queues.memo(saleId).add(write))).length;
  }
}
