import { Arg, Ctx, ID, Query, Resolver } from 'type-graphql';
import type { Context } from '../../api/context.js';
import { isId } from '../../api/input.js';
import { After, First, type Page, PageRequest } from '../../api/paging.js';
import { Allow, Shareable } from '../../api/roles.js';
import { DateTime } from '../../api/scalars.js';
import type { Feed } from '../../api/subscriptions/feed.js';
import { Live } from '../../api/subscriptions/live.js';
import type { Stores } from '../../infra/stores.js';
import { type Catalog, MAX_SALES_PER_PAGE } from './catalog.js';
import { presentSale } from './present-sale.js';
import { readSalePages, readSales } from './read-sales.js';
import { nextPhaseChangeMs } from './records.js';
import type { SaleFeed } from './sale-feed.js';
import { SaleId } from './sale-id.js';
import { Sale, SalePage, SaleUpdate } from './sale-types.js';

@Resolver()
export class SaleResolver {
  constructor(
    private readonly stores: Stores,
    private readonly catalog: Catalog,
    private readonly feed: SaleFeed,
  ) {}

  @Allow('public')
  @Query(() => DateTime, { description: 'Public. The clock that sales open by. Never cached.' })
  serverTime(): number {
    return this.stores.clock.nowMs();
  }

  @Shareable()
  @Query(() => Sale, { nullable: true, description: 'Public, unless it is a draft.' })
  async sale(
    @Arg('id', () => ID, { description: "The sale's id." }) id: string,
    @Ctx() context: Context,
  ): Promise<Sale | null> {
    const [sale] = await this.read([id], context);
    return sale ?? null;
  }

  @Shareable()
  @Query(() => SalePage, { description: 'Public: the published sales. Admin: drafts too.' })
  async sales(
    @Ctx() context: Context,
    @First(20, MAX_SALES_PER_PAGE) first: number,
    @After() after?: string,
  ): Promise<Page<Sale>> {
    const request = new PageRequest(first, after, MAX_SALES_PER_PAGE);
    const [ids] = (
      context.hasScope('SALES')
        ? await readSalePages(this.stores.backOfficeDb, [request], true)
        : [context.share(await this.catalog.saleIds(request))]
    ) as [Page<string>];
    return { nodes: await this.read(ids.nodes, context), nextCursor: ids.nextCursor };
  }

  @Allow('public')
  @Live(
    () => SaleUpdate,
    'Public. The current state at once, then every change, and a clock tick every 10 seconds.',
  )
  async saleUpdates(@SaleId() saleId: string): Promise<Feed<SaleUpdate>> {
    await this.catalog.requireSale(saleId);
    return this.feed.open(saleId);
  }

  /** Leaves out the sales that this viewer cannot see. The admin bypasses the cache. */
  private async read(ids: string[], context: Context): Promise<Sale[]> {
    const { backOfficeDb, clock } = this.stores;
    const stored = context.hasScope('SALES') ? await readSales(backOfficeDb, ids.filter(isId)) : undefined;
    const records = await Promise.all(
      ids.map(async (id) => (stored ? stored.get(id) : context.share(await this.catalog.sale(id)))),
    );
    const nowMs = clock.nowMs();
    return records.flatMap((record) => {
      if (!record) return [];
      context.shareUntil(nextPhaseChangeMs(record, nowMs));
      return presentSale(record, nowMs, stored ? 'admin' : 'public');
    });
  }
}
