import { Arg, Args, Ctx, FieldResolver, ID, Query, Resolver, Root } from 'type-graphql';
import type { Context } from '../../api/context.js';
import { badInput } from '../../api/errors.js';
import { checked, isId, whole } from '../../api/input.js';
import { After, First, MAX_PAGE, type Page, PageRequest } from '../../api/paging.js';
import { Allow, authorise } from '../../api/roles.js';
import type { Feed } from '../../api/subscriptions/feed.js';
import { Live } from '../../api/subscriptions/live.js';
import type { Stores } from '../../infra/stores.js';
import { type Catalog, SaleFilter, SaleId } from '../catalog/index.js';
import { Address } from './address.js';
import type { OrderFeed } from './order-feed.js';
import type { OrderReader } from './order-reader.js';
import { Order, OrderPage } from './order-types.js';
import { OrderFilter, searchOrders } from './search-orders.js';

const MAX_BUYER_PAGE = 100;

@Resolver(() => Order)
export class OrderResolver {
  constructor(
    private readonly stores: Stores,
    private readonly catalog: Catalog,
    private readonly reader: OrderReader,
    private readonly feed: OrderFeed,
  ) {}

  @Allow('buyer', 'ORDERS', 'PAYMENTS')
  @Query(() => Order, { nullable: true, description: 'Buyer: their own order. Admin: any.' })
  async order(
    @Arg('id', () => ID, { description: "The order's id." }) id: string,
    @Ctx() context: Context,
  ): Promise<Order | null> {
    return this.reader.find(context, id);
  }

  @Allow('buyer')
  @Query(() => OrderPage, { description: 'Buyer. Their orders.' })
  async myOrders(
    @Ctx() { buyerId }: Context,
    @SaleFilter() saleId: string | undefined,
    @First(20, MAX_BUYER_PAGE) first: number,
    @After() after?: string,
  ): Promise<Page<Order>> {
    checked('first', whole(1, MAX_BUYER_PAGE), first);
    if (after != null && !isId(after)) throw badInput('after', 'must be the nextCursor of an earlier page');
    const orders = await this.reader.findByBuyer({ buyerId, saleId, afterId: after, limit: first + 1 });
    // The cursor is an id. The usual row number would tell a buyer how many orders others have placed.
    return {
      nodes: orders.slice(0, first),
      nextCursor: orders.length > first ? (orders[first - 1] as Order).id : null,
    };
  }

  @Allow('ORDERS')
  @Query(() => OrderPage, { description: "Admin. Every buyer's orders that match all of the filters given." })
  async orders(
    @SaleFilter() saleId: string | undefined,
    @Args(() => OrderFilter) filter: OrderFilter,
    @First(100, MAX_PAGE) first: number,
    @After() after?: string,
  ): Promise<Page<Order>> {
    return searchOrders(this.stores.backOfficeDb, saleId, filter, new PageRequest(first, after, MAX_PAGE));
  }

  @FieldResolver(() => Address, {
    nullable: true,
    description: "At first the buyer's default address, if they had one. Key scope: ORDERS.",
  })
  address(@Root() order: Order, @Ctx() context: Context): Order['address'] | Promise<Order['address']> {
    // The check is here so that it applies to every field that returns an order.
    authorise(context.viewer, ['buyer', 'ORDERS'], 'Order.address');
    return order.address !== undefined
      ? order.address
      : this.reader.find(context, order.id).then((stored) => stored?.address);
  }

  @Allow('buyer')
  @Live(
    () => Order,
    'Buyer. Their 100 newest orders in this sale at once, then every change, never an older version.',
  )
  async orderUpdates(@SaleId() saleId: string, @Ctx() { buyerId }: Context): Promise<Feed<Order>> {
    await this.catalog.requireSale(saleId);
    return this.feed.open(saleId, buyerId);
  }
}
