import { Arg, Args, ArgsType, Ctx, Field, FieldResolver, ID, Query, Resolver, Root } from 'type-graphql';
import type { Context } from '../../api/context.js';
import { badInput } from '../../api/errors.js';
import { checked, isId, whole } from '../../api/input.js';
import { After, First, MAX_PAGE, type Page, PageRequest } from '../../api/paging.js';
import { Allow, authorise } from '../../api/roles.js';
import { DateTime } from '../../api/scalars.js';
import type { Feed } from '../../api/subscriptions/feed.js';
import { Live } from '../../api/subscriptions/live.js';
import type { Prisma } from '../../infra/postgres/database.js';
import type { Stores } from '../../infra/stores.js';
import { type Catalog, SaleFilter, SaleId } from '../catalog/index.js';
import { Address } from './address.js';
import { storedFormsOf } from './masked-keys.js';
import type { OrderFeed } from './order-feed.js';
import type { OrderReader } from './order-reader.js';
import { Order, OrderPage, OrderStatus } from './order-types.js';
import { readOrders } from './read-orders.js';

const MAX_BUYER_PAGE = 100;

@ArgsType()
class OrderFilter {
  @Field(() => OrderStatus, { nullable: true, description: 'Only orders in this state.' })
  status?: keyof typeof OrderStatus | null;

  @Field(() => ID, { nullable: true, description: "Only this buyer's." })
  buyerId?: string | null;

  @Field(() => String, { nullable: true, description: 'Only the order that has this payment.' })
  paymentReference?: string | null;

  @Field(() => DateTime, { nullable: true, description: 'Only orders whose updatedAt is this or later.' })
  changedSince?: Date | null;

  @Field(() => Boolean, {
    nullable: true,
    description: 'Only orders that have, or have not, been marked as sent.',
  })
  fulfilled?: boolean | null;
}

function whereOf(saleId: string | null | undefined, filter: OrderFilter): Prisma.OrderWhereInput {
  const { status, buyerId, paymentReference, changedSince, fulfilled } = filter;
  return {
    // A malformed id matches nothing.
    ...(saleId != null && { saleId: { in: [saleId].filter(isId) } }),
    ...(status != null && { status }),
    // The same condition as the status, written so that Postgres can use an index.
    ...(status != null && { payBy: status === 'HELD' ? { not: null } : null }),
    ...(buyerId != null && { buyerId }),
    ...(paymentReference != null && {
      payments: { some: { reference: { in: storedFormsOf(paymentReference) } } },
    }),
    ...(changedSince != null && { updatedAt: { gte: changedSince } }),
    ...(fulfilled != null && { fulfilledAt: fulfilled ? { not: null } : null }),
  };
}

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
    const db = this.stores.backOfficeDb;
    const request = new PageRequest(first, after, MAX_PAGE);
    const rehearsals =
      saleId == null ? await db.sale.findMany({ where: { isRehearsal: true }, select: { id: true } }) : [];
    const where = { saleId: { notIn: rehearsals.map(({ id }) => id) }, ...whereOf(saleId, filter) };
    const rows = await db.order.findMany({ ...request.query(where), select: { id: true, seq: true } });
    const { nodes: ids, nextCursor } = request.page(rows, (row) => row.id);
    return { nodes: (await readOrders(db, ids)) as Order[], nextCursor };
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
