import type { JSX } from 'preact';
import { money, time } from '../format.js';
import { BuyerLink, OrderLink } from '../parts/links.js';
import { Badge } from '../parts/page.js';
import { PagedTable } from '../parts/table.js';
import { type Pages, usePages } from '../use-query.js';
import { linesText, type Order } from './order.js';

const ORDERS = `query ($saleId: ID, $buyerId: ID, $status: OrderStatus, $after: String) {
  orders(saleId: $saleId, buyerId: $buyerId, status: $status, after: $after, first: 25) {
    nextCursor nodes { id buyerId status total currency createdAt lines { sku quantity netQuantity } } } }`;

export const useOrders = (filter: { saleId?: string; buyerId?: string; status?: string }): Pages<Order> =>
  usePages(ORDERS, filter);

export const OrderTable = ({ orders, empty }: { orders: Pages<Order>; empty: string }): JSX.Element => (
  <PagedTable
    pages={orders}
    keyOf={({ id }) => id}
    empty={empty}
    figures={['Total']}
    columns={{
      Order: ({ id }) => <OrderLink id={id} />,
      Placed: ({ createdAt }) => time(createdAt),
      Buyer: ({ buyerId }) => <BuyerLink id={buyerId} />,
      Items: ({ lines }) => linesText(lines),
      Status: ({ status }) => <Badge code={status} />,
      Total: ({ total, currency }) => money(total, currency),
    }}
  />
);
