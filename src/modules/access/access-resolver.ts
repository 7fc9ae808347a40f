import { Ctx, Query, Resolver } from 'type-graphql';
import type { Context } from '../../api/context.js';
import { Allow } from '../../api/roles.js';
import type { Feed } from '../../api/subscriptions/feed.js';
import { Live } from '../../api/subscriptions/live.js';
import { type Catalog, SaleId } from '../catalog/index.js';
import type { AccessFeed } from './access-feed.js';
import { PurchaseAccess } from './access-types.js';
import type { Tokens } from './tokens.js';

@Resolver()
export class AccessResolver {
  constructor(
    private readonly catalog: Catalog,
    private readonly tokens: Tokens,
    private readonly feed: AccessFeed,
  ) {}

  @Allow('buyer')
  @Query(() => PurchaseAccess, {
    description: 'Buyer. The same state as the subscription, for networks that block WebSockets.',
  })
  async purchaseAccess(@SaleId() saleId: string, @Ctx() { buyer }: Context): Promise<PurchaseAccess> {
    return this.tokens.accessTo(await this.catalog.requireSale(saleId), buyer);
  }

  @Allow('buyer')
  @Live(
    () => PurchaseAccess,
    'Buyer. The current state at once, then every change. Carries the purchase token.',
    'purchaseAccess',
  )
  async watchAccess(@SaleId() saleId: string, @Ctx() { buyer }: Context): Promise<Feed<PurchaseAccess>> {
    await this.catalog.requireSale(saleId);
    return this.feed.open(saleId, buyer);
  }
}
