import type { JSX } from 'preact';
import { count, money, time, words } from '../format.js';
import { type Actor, GET_ORDER, GET_ORDER_ADDRESS, GET_SALE_TITLE, type Order } from '../generated.js';
import { BuyerLink } from '../parts/links.js';
import { Badge, Card, Facts, Loaded, Page } from '../parts/page.js';
import { Table } from '../parts/table.js';
import { linkTo } from '../route.js';
import { useQuery } from '../use-query.js';
import { OrderControls } from './order-controls.js';

const ACTORS: Record<Actor, string> = { ADMIN: 'The shop', BUYER: 'The buyer', SYSTEM: 'Flashgate' };

/** Has a query of its own, since a key may be allowed the order and not its address. */
function AddressCard({ order }: { order: Order }): JSX.Element {
  const query = useQuery(GET_ORDER_ADDRESS, { id: order.id }, 5000);
  return (
    <Card title="Address">
      <Loaded query={query}>
        {(found) =>
          found?.address ? (
            <p class="lines">{Object.values(found.address).filter(Boolean).join('\n')}</p>
          ) : (
            <p class="quiet">It has none.</p>
          )
        }
      </Loaded>
    </Card>
  );
}

function Summary({ order }: { order: Order }): JSX.Element {
  const title = useQuery(GET_SALE_TITLE, { id: order.saleId }).data?.title;
  return (
    <div class="pair">
      <Card title="Summary">
        <Facts
          facts={{
            Status: <Badge code={order.status} />,
            Total: `${money(order.total, order.currency)}${order.paidFromWallet ? ', from the wallet' : ''}`,
            Buyer: <BuyerLink id={order.buyerId} />,
            Sale: <a href={linkTo('sale', { id: order.saleId })}>{title ?? order.saleId}</a>,
            'To be paid by': order.payBy && time(order.payBy),
            Sent: order.fulfilledAt && time(order.fulfilledAt),
          }}
        />
      </Card>
      <AddressCard order={order} />
    </div>
  );
}

const Details = ({ order }: { order: Order }): JSX.Element => (
  <>
    <Card title="Items">
      <Table
        rows={order.lines}
        keyOf={({ itemId }) => itemId}
        figures={['Ordered', 'Refunded', 'Net units', 'Price']}
        columns={{
          SKU: ({ sku }) => sku,
          Ordered: ({ quantity }) => count(quantity),
          Refunded: ({ quantity, netQuantity }) => count(quantity - netQuantity),
          'Net units': ({ netQuantity }) => count(netQuantity),
          Price: ({ unitPrice }) => money(unitPrice, order.currency),
        }}
      />
    </Card>
    <Card title="What happened">
      <Table
        rows={order.history}
        keyOf={({ version, event }) => `${version} ${event}`}
        columns={{
          Event: ({ event }) => words(event),
          When: ({ at }) => time(at),
          By: ({ actor }) => ACTORS[actor],
          'Status after': ({ status }) => <Badge code={status} />,
        }}
      />
    </Card>
    {order.payments.length > 0 && (
      <Card title="Payments">
        <Table
          rows={order.payments}
          keyOf={({ id }) => id}
          figures={['Amount', 'Tax and shipping']}
          columns={{
            Reference: ({ reference }) => reference,
            Received: ({ receivedAt }) => time(receivedAt),
            Outcome: ({ outcome, reason, settledAt }) => (
              <>
                <Badge code={settledAt ? 'GIVEN_BACK' : outcome} /> {reason && words(reason)}
              </>
            ),
            Amount: ({ amount, currency }) => money(amount, currency),
            'Tax and shipping': ({ extraAmount, currency }) => money(extraAmount, currency),
          }}
        />
      </Card>
    )}
    {order.refunds.length > 0 && (
      <Card title="Refunds">
        <Table
          rows={order.refunds}
          keyOf={(refund) => order.refunds.indexOf(refund)}
          figures={['Amount']}
          columns={{
            When: ({ at }) => time(at),
            'Back on sale': ({ restocked }) => (restocked ? 'Yes' : 'No'),
            Amount: ({ amount }) => money(amount, order.currency),
          }}
        />
      </Card>
    )}
  </>
);

export function OrderPage({ id }: { id: string }): JSX.Element {
  const query = useQuery(GET_ORDER, { id }, 5000);
  return (
    <Page
      title="Order"
      about={<span class="code">{id}</span>}
      actions={query.data && <OrderControls order={query.data} refresh={query.reload} />}
    >
      <Loaded query={query}>
        {(order) =>
          order ? (
            <>
              <Summary order={order} />
              <Details order={order} />
            </>
          ) : (
            <p class="card">There is no such order.</p>
          )
        }
      </Loaded>
    </Page>
  );
}
