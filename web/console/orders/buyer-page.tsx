import type { JSX } from 'preact';
import { BlockBuyers } from '../care/block-buttons.js';
import { GET_NEWEST_CURRENCY } from '../generated.js';
import { Card, Page } from '../parts/page.js';
import { useQuery } from '../use-query.js';
import { OrderTable, useOrders } from './order-table.js';
import { WalletCard } from './wallet-card.js';

export function BuyerPage({ id }: { id: string }): JSX.Element {
  const orders = useOrders({ buyerId: id });
  const newestSale = useQuery(GET_NEWEST_CURRENCY, {}).data?.nodes[0];
  const currency = (orders.data?.nodes[0] ?? newestSale)?.currency;
  return (
    <Page
      title="Buyer"
      about={<span class="code">{id}</span>}
      actions={<BlockBuyers label="Block buyer" ids={[id]} />}
    >
      <Card title="Their orders">
        <OrderTable orders={orders} empty="No order has this id, this buyer or this payment reference." />
      </Card>
      {currency && <WalletCard buyerId={id} likely={currency} />}
    </Page>
  );
}
