import { render } from 'preact';
import { SaleClient } from '../../src/client/index.js';
import { SaleList } from './sale-list.js';
import { SalePage } from './sale-page.js';
import { openSession } from './session.js';
import { apiUrl } from './settings.js';
import { Shell } from './shell.js';

const saleId = new URLSearchParams(location.search).get('sale');
const session = openSession(saleId);
const client = saleId && new SaleClient({ url: apiUrl, saleId, bearer: session && (() => session.jwt) });

// The browser does not reload for a link that differs only in its fragment, such as one with a new JWT.
addEventListener('hashchange', () => location.reload());
if (client) {
  addEventListener('online', () => client.refresh());
  document.addEventListener('visibilitychange', () => document.hidden || client.refresh());
}

render(
  <Shell session={session}>
    {client ? <SalePage client={client} saleId={saleId} hasSession={Boolean(session)} /> : <SaleList />}
  </Shell>,
  document.getElementById('page') as HTMLElement,
);
