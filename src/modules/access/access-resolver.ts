import type { GraphQLResolveInfo } from 'graphql';
import { Ctx, Info, Query, Resolver } from 'type-graphql';
import type { Context } from '../../api/context.js';
import { Allow } from '../../api/roles.js';
import { selects } from '../../api/selection.js';
import type { Feed } from '../../api/subscriptions/feed.js';
import { Live } from '../../api/subscriptions/live.js';
import { type Catalog, SaleId } from '../catalog/index.js';
import type { AccessFeed } from './access-feed.js';
import { PurchaseAccess } from './access-types.js';
import { needsChallengeWithToken, type TokenChallenges } from './challenge-port.js';
import type { Tokens } from './tokens.js';

@Resolver()
export class AccessResolver {
  constructor(
    private readonly catalog: Catalog,
    private readonly tokens: Tokens,
    private readonly feed: AccessFeed,
    private readonly challenges: TokenChallenges,
  ) {}

  @Allow('buyer')
  @Query(() => PurchaseAccess, {
    description: 'Buyer. The same state as the subscription, for networks that block WebSockets.',
  })
  async purchaseAccess(
    @SaleId() saleId: string,
    @Ctx() context: Context,
    @Info() info: GraphQLResolveInfo,
  ): Promise<PurchaseAccess> {
    const sale = await this.catalog.requireSale(saleId);
    const access = await this.tokens.accessTo(sale, context.buyer);
    if (!access.token || !needsChallengeWithToken(sale) || !selects(info, 'challenge')) return access;
    return { ...access, challenge: await this.challenges.issue(sale, context) };
  }

  @Allow('buyer')
  @Live(
    () => PurchaseAccess,
    'Buyer. The current state at once, then every change. Carries the purchase token.',
    'purchaseAccess',
  )
  async watchAccess(
    @SaleId() saleId: string,
    @Ctx() context: Context,
    @Info() info: GraphQLResolveInfo,
  ): Promise<Feed<PurchaseAccess>> {
    return this.feed.open(await this.catalog.requireSale(saleId), context, selects(info, 'challenge'));
  }
}
