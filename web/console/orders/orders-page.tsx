import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { askAll } from '../api.js';
import { time, words } from '../format.js';
import { FIND_ORDER, LIST_SALE_TITLES, type ListOrdersVariables, type OrderStatus } from '../generated.js';
import { Input, Select, submitting } from '../parts/fields.js';
import { Card, Page, Problem } from '../parts/page.js';
import { goTo, type Params } from '../route.js';
import { useAction } from '../use-action.js';
import { useQuery } from '../use-query.js';
import { OrderTable, useOrders } from './order-table.js';

const STATUSES: OrderStatus[] = ['HELD', 'PAID', 'EXPIRED', 'CANCELLED', 'REFUNDED'];

/** Any text can be a buyer's id, so try the order id and the payment reference first. */
async function find(text: string): Promise<void> {
  const { order, orders } = await askAll(FIND_ORDER, { id: text.toLowerCase(), reference: text });
  const found = order ?? orders.nodes[0];
  goTo(found ? 'order' : 'buyer', { id: found?.id ?? text });
}

function Finder(): JSX.Element {
  const { run, isBusy, problem } = useAction();
  return (
    <form class="card" onSubmit={submitting(({ text = '' }) => run(() => find(text.trim())))}>
      <div class="search">
        <Input
          label="Order id, payment reference or buyer id"
          name="text"
          type="search"
          pattern=".*\S.*"
          required
        />
        <button type="submit" class="primary" aria-disabled={isBusy}>
          Find
        </button>
      </div>
      <Problem text={problem} />
    </form>
  );
}

function OrderList(filter: ListOrdersVariables): JSX.Element {
  const orders = useOrders(filter);
  return <OrderTable orders={orders} empty="No order matches." />;
}

export function OrdersPage({ params: { sale, status } }: { params: Params }): JSX.Element {
  const [refreshes, setRefreshes] = useState(0);
  const sales = useQuery(LIST_SALE_TITLES, {}).data?.nodes ?? [];
  const saleOptions = {
    '': 'All sales',
    ...(sale && { [sale]: sale }),
    ...Object.fromEntries(sales.map(({ id, title, startsAt }) => [id, `${title} (${time(startsAt)})`])),
  };
  const statusOptions = { '': 'Any', ...Object.fromEntries(STATUSES.map((code) => [code, words(code)])) };
  const filterBy =
    (name: string) =>
    (event: Event): void =>
      goTo('orders', { sale, status, [name]: (event.currentTarget as HTMLSelectElement).value });
  return (
    <Page title="Orders">
      <Finder />
      <Card
        title="Newest first"
        actions={
          <button type="button" onClick={() => setRefreshes(refreshes + 1)}>
            Refresh
          </button>
        }
      >
        <div class="fields">
          <Select label="Sale" options={saleOptions} value={sale ?? ''} onChange={filterBy('sale')} />
          <Select label="Status" options={statusOptions} value={status ?? ''} onChange={filterBy('status')} />
        </div>
        <OrderList
          key={`${sale} ${status} ${refreshes}`}
          saleId={sale}
          status={status as OrderStatus | undefined}
        />
      </Card>
    </Page>
  );
}
