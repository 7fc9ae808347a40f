import type { JSX } from 'preact';
import { AuditPage } from './care/audit-page.js';
import { BlocksPage } from './care/blocks-page.js';
import { ClustersPage } from './care/clusters-page.js';
import { WebhooksPage } from './care/webhooks-page.js';
import { TIME_ZONE } from './format.js';
import { BuyerPage } from './orders/buyer-page.js';
import { OrderPage } from './orders/order-page.js';
import { OrdersPage } from './orders/orders-page.js';
import { OwedBackPage } from './orders/owed-back-page.js';
import { Notice } from './parts/notice.js';
import { Page } from './parts/page.js';
import { linkTo, type Route, useRoute } from './route.js';
import { LivePage } from './sales/live-page.js';
import { EditSalePage, NewSalePage } from './sales/sale-form.js';
import { SalesPage } from './sales/sales-page.js';

/** Each menu entry and its views. The entry links to the first view. */
const MENU: Record<string, [string, ...string[]]> = {
  Sales: ['sales', 'sale', 'new-sale', 'edit-sale', 'clusters'],
  Orders: ['orders', 'order', 'buyer'],
  'Owed back': ['owed-back'],
  Blocks: ['blocks'],
  Webhooks: ['webhooks'],
  Audit: ['audit'],
};

function View({ view, params, isDemo }: Route & { isDemo: boolean }): JSX.Element {
  const { id = '' } = params;
  switch (view) {
    case 'sales':
      return <SalesPage isDemo={isDemo} />;
    case 'sale':
      return <LivePage id={id} />;
    case 'new-sale':
      return <NewSalePage />;
    case 'edit-sale':
      return <EditSalePage id={id} />;
    case 'clusters':
      return <ClustersPage id={id} />;
    case 'orders':
      return <OrdersPage params={params} />;
    case 'order':
      return <OrderPage id={id} />;
    case 'buyer':
      return <BuyerPage id={id} />;
    case 'owed-back':
      return <OwedBackPage />;
    case 'blocks':
      return <BlocksPage />;
    case 'webhooks':
      return <WebhooksPage />;
    case 'audit':
      return <AuditPage saleId={params.id} />;
    default:
      return <Page title="There is no such page" />;
  }
}

export function Shell({ isDemo }: { isDemo: boolean }): JSX.Element {
  const route = useRoute();
  const pageKey = `${route.view} ${route.params.id}`;
  return (
    <>
      <header class="bar">
        <strong>Flashgate{isDemo && ' demo'}</strong>
        <nav aria-label="Console">
          {Object.entries(MENU).map(([name, views]) => (
            <a
              key={name}
              href={linkTo(views[0])}
              aria-current={views.includes(route.view) ? 'page' : undefined}
            >
              {name}
            </a>
          ))}
        </nav>
        {!isDemo && (
          <button type="button" onClick={() => location.reload()}>
            Sign out
          </button>
        )}
      </header>
      <main>
        <View key={pageKey} {...route} isDemo={isDemo} />
      </main>
      <footer class="quiet">Times are in {TIME_ZONE}.</footer>
      <Notice key={pageKey} />
    </>
  );
}
