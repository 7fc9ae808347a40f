import type { Page, PageRequest } from '../api/paging.js';
import type { Prisma, Tx } from '../platform/database.js';
import type { Order as OrderRow } from '../platform/prisma/client.js';
import { Order } from './order-types.js';

/** An order with the columns that the API does not show. */
export type StoredOrder = Order & Pick<OrderRow, 'challengeNonce'>;

// Unions tell their members apart by class.
const toOrder = (row: OrderRow): StoredOrder =>
  Object.assign(new Order(), row as unknown as StoredOrder, { total: Number(row.total) });

export async function readOrder(tx: Tx, where: Prisma.OrderWhereUniqueInput): Promise<Order | null> {
  const row = await tx.order.findUnique({ where });
  return row && toOrder(row);
}

export async function readOrderPage(
  tx: Tx,
  request: PageRequest,
  where: Prisma.OrderWhereInput,
): Promise<Page<Order>> {
  return request.page(await tx.order.findMany(request.query(where)), toOrder);
}

/** Each buyer's orders in one sale, oldest first. */
export async function readOrdersByBuyer(
  tx: Tx,
  saleId: string,
  buyerIds: string[],
): Promise<Map<string, StoredOrder[]>> {
  const byBuyer = new Map<string, StoredOrder[]>(buyerIds.map((buyerId) => [buyerId, []]));
  // Sorted here: asked to sort, Postgres may walk all of the sale's orders by their `seq` index.
  const rows = await tx.order.findMany({ where: { saleId, buyerId: { in: [...byBuyer.keys()] } } });
  for (const row of rows.sort((a, b) => Number(a.seq - b.seq))) byBuyer.get(row.buyerId)?.push(toOrder(row));
  return byBuyer;
}
