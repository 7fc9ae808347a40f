import { ArgsType, Field, ID } from 'type-graphql';
import { isId } from '../../api/input.js';
import type { Page, PageRequest } from '../../api/paging.js';
import { DateTime } from '../../api/scalars.js';
import { type Db, Prisma } from '../../infra/postgres/database.js';
import { storedFormsOf } from './masked-keys.js';
import { type Order, OrderStatus } from './order-types.js';
import { ORDER_JSON } from './read-orders.js';
import { type OrderRow, toOrder } from './stored-order.js';

@ArgsType()
export class OrderFilter {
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

const { sql } = Prisma;

function conditionsOf({
  status,
  buyerId,
  paymentReference,
  changedSince,
  fulfilled,
}: OrderFilter): Prisma.Sql[] {
  return [
    status != null && sql`status = ${status}::order_status`,
    // The same condition as the status, written so that Postgres can use an index.
    status === 'HELD' && sql`pay_by IS NOT NULL`,
    status != null && status !== 'HELD' && sql`pay_by IS NULL`,
    buyerId != null && sql`buyer_id = ${buyerId}`,
    paymentReference != null &&
      sql`id IN (SELECT order_id FROM payments WHERE reference = ANY (${storedFormsOf(paymentReference)}::text[]))`,
    changedSince != null && sql`updated_at >= ${changedSince}::timestamptz`,
    fulfilled != null && (fulfilled ? sql`fulfilled_at IS NOT NULL` : sql`fulfilled_at IS NULL`),
  ].filter((condition) => condition !== false);
}

/** The orders of one sale or, without `saleId`, of all but rehearsals. Newest first. */
export async function searchOrders(
  db: Db,
  saleId: string | null | undefined,
  filter: OrderFilter,
  request: PageRequest,
): Promise<Page<Order>> {
  if (saleId != null && !isId(saleId)) return { nodes: [], nextCursor: null };
  const conditions = [
    saleId == null
      ? sql`sale_id NOT IN (SELECT id FROM sales WHERE is_rehearsal)`
      : sql`sale_id = ${saleId}::uuid`,
    ...(request.belowSeq === undefined ? [] : [sql`seq < ${request.belowSeq}::bigint`]),
    ...conditionsOf(filter),
  ];
  const rows = await db.$queryRaw<{ seq: bigint; order: OrderRow }[]>`
    SELECT seq, ${ORDER_JSON} AS order FROM (
      SELECT * FROM orders WHERE ${Prisma.join(conditions, ' AND ')} ORDER BY seq DESC LIMIT ${request.first + 1}) o
    ORDER BY seq DESC`;
  return request.page(rows, ({ order }) => toOrder(order));
}
