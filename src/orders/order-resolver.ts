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
import { Batcher } from '../platform/batcher.js';
import type { Stores } from '../platform/stores.js';
import type { OrderFeed } from './order-feed.js';
import { Order, OrderPage } from './order-types.js';
import { type BuyerQuery, readBuyersOrders, readOrders, type StoredOrder } from './read-orders.js';

const MAX_BUYER_PAGE = 100;
const MAX_ADMIN_PAGE = 1000;

const LIMITS = { maxBatch: 200, maxQueue: 20_000 };

@Resolver()
export class OrderResolver {
  private readonly byId = new Batcher<string, StoredOrder | null>({
    ...LIMITS,
    run: (ids) => readOrders(this.stores.db, ids),
  });
  private readonly byBuyer = new Batcher<BuyerQuery, StoredOrder[]>({
    ...LIMITS,
    run: (queries) => readBuyersOrders(this.stores.db, queries),
  });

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
    if (!context.isAdmin) await this.rateLimit.enforce(context.buyerId, 'order');
    const order = await this.byId.add(id);
    return context.isAdmin || order?.buyerId === context.buyerId ? order : null;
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
    const orders = await this.byBuyer.add({
      buyerId,
      saleId,
      belowSeq: request.belowSeq?.toString(),
      limit: first + 1,
    });
    return request.page(orders, (order) => order);
  }

  @Query(() => OrderPage, { description: "Admin. Every buyer's orders." })
  async orders(
    @SaleFilter() saleId: string | undefined,
    @First(100, MAX_ADMIN_PAGE) first: number,
    @After() after?: string,
  ): Promise<Page<Order>> {
    const db = this.stores.backOfficeDb;
    const request = new PageRequest(first, after, MAX_ADMIN_PAGE);
    // An id that cannot be one matches nothing.
    const where = saleId == null ? {} : { saleId: { in: [saleId].filter(isId) } };
    const rows = await db.order.findMany({ ...request.query(where), select: { id: true, seq: true } });
    const { nodes: ids, nextCursor } = request.page(rows, (row) => row.id);
    return { nodes: (await readOrders(db, ids)) as Order[], nextCursor };
  }

  @Allow('buyer')
  @Live(() => Order, 'Buyer. Their orders in this sale at once, then every change, never an older version.')
  async orderUpdates(@SaleId() saleId: string, @Ctx() { buyerId }: Context): Promise<Feed<Order>> {
    await this.catalog.requireSale(saleId);
    return this.feed.open(saleId, buyerId);
  }
}
