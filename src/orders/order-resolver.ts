import { Arg, Ctx, ID, Query, Resolver } from 'type-graphql';
import type { Context } from '../api/context.js';
import { isId } from '../api/input.js';
import { Live } from '../api/live.js';
import { After, First, type Page, PageRequest } from '../api/paging.js';
import type { RateLimit } from '../api/rate-limit.js';
import { Allow } from '../api/roles.js';
import type { Feed } from '../broadcast/feed.js';
import type { Catalog } from '../catalog/catalog.js';
import { SaleFilter, SaleId } from '../catalog/sale-id.js';
import type { Stores } from '../platform/stores.js';
import type { OrderFeed } from './order-feed.js';
import { Order, OrderPage } from './order-types.js';
import { readOrder, readOrderPage } from './read-orders.js';

const MAX_BUYER_PAGE = 100;
const MAX_ADMIN_PAGE = 1000;

/** An id that cannot be one matches nothing. */
const inSale = (saleId?: string | null): { saleId?: { in: string[] } } =>
  saleId == null ? {} : { saleId: { in: [saleId].filter(isId) } };

@Resolver()
export class OrderResolver {
  constructor(
    private readonly stores: Stores,
    private readonly catalog: Catalog,
    private readonly feed: OrderFeed,
    private readonly rateLimit: RateLimit,
  ) {}

  @Allow('buyer', 'admin')
  @Query(() => Order, { nullable: true, description: 'Buyer: their own order. Admin: any.' })
  async order(
    @Arg('id', () => ID, { description: "The order's id." }) id: string,
    @Ctx() context: Context,
  ): Promise<Order | null> {
    if (!isId(id)) return null;
    if (context.isAdmin) return readOrder(this.stores.backOfficeDb, { id });
    await this.rateLimit.enforce(context.buyerId, 'order');
    return readOrder(this.stores.db, { id, buyerId: context.buyerId });
  }

  @Allow('buyer')
  @Query(() => OrderPage, { description: 'Buyer. Their orders.' })
  async myOrders(
    @Ctx() { buyerId }: Context,
    @SaleFilter() saleId: string | undefined,
    @First(20, MAX_BUYER_PAGE) first: number,
    @After() after?: string,
  ): Promise<Page<Order>> {
    const request = new PageRequest(first, after, MAX_BUYER_PAGE);
    await this.rateLimit.enforce(buyerId, 'myOrders');
    return readOrderPage(this.stores.db, request, { buyerId, ...inSale(saleId) });
  }

  @Query(() => OrderPage, { description: "Admin. Every buyer's orders." })
  orders(
    @SaleFilter() saleId: string | undefined,
    @First(100, MAX_ADMIN_PAGE) first: number,
    @After() after?: string,
  ): Promise<Page<Order>> {
    return readOrderPage(
      this.stores.backOfficeDb,
      new PageRequest(first, after, MAX_ADMIN_PAGE),
      inSale(saleId),
    );
  }

  @Allow('buyer')
  @Live(() => Order, 'Buyer. Their orders in this sale at once, then every change, never an older version.')
  async orderUpdates(@SaleId() saleId: string, @Ctx() { buyerId }: Context): Promise<Feed<Order>> {
    await this.catalog.requireSale(saleId);
    return this.feed.open(saleId, buyerId);
  }
}
