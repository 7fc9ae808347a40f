import type { JSX } from 'preact';
import { money, time } from '../format.js';
import { LIST_ORDERS, type ListOrdersVariables, type OrderRow } from '../generated.js';
import { BuyerLink, OrderLink } from '../parts/links.js';
import { Badge } from '../parts/page.js';
import { PagedTable } from '../parts/table.js';
import { type Pages, usePages } from '../use-query.js';
import { linesText } from './order.js';

export const useOrders = (filter: ListOrdersVariables): Pages<OrderRow> => usePages(LIST_ORDERS, filter);

export const OrderTable = ({ orders, empty }: { orders: Pages<OrderRow>; empty: string }): JSX.Element => (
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
