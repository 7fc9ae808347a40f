import { Arg, ID, Int, Mutation, Resolver } from 'type-graphql';
import { Allow } from '../../api/roles.js';
import type { Stores } from '../../infra/stores.js';
import { type Catalog, presentSale, SaleItem } from '../catalog/index.js';
import { adjustStock } from './adjust-stock.js';

@Resolver()
export class StockResolver {
  constructor(
    private readonly stores: Stores,
    private readonly catalog: Catalog,
  ) {}

  @Allow('SALES')
  @Mutation(() => SaleItem, {
    description: 'Admin. Adds units, or with a negative `units` withdraws units that nobody holds.',
  })
  async adjustStock(
    @Arg('itemId', () => ID, { description: "The item's id." }) itemId: string,
    @Arg('units', () => Int, { description: 'How many to add; not 0.' }) units: number,
    @Arg('idempotencyKey', () => String, { description: 'Scoped to the item. A repeat changes nothing.' })
    idempotencyKey: string,
  ): Promise<SaleItem | undefined> {
    const sale = await this.catalog.edit(adjustStock(this.stores.jobsDb, { itemId, units, idempotencyKey }));
    return presentSale(sale, this.stores.clock.nowMs(), 'admin').items.find((item) => item.id === itemId);
  }
}
