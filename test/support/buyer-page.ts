import { expect } from 'vitest';
import { newBuyer } from './api.ts';
import { photograph, seriousViolations } from './browser.ts';

const NARROWEST = 320;

/** Opens a sale's page as a new buyer, who comes back from the shop's sign-in with a JWT and the tab's state. */
export async function visit(page, node, sale, buyer) {
  const visitor = buyer ?? (await newBuyer(undefined, { claims: { name: 'Customer 1042' } }));
  await page.goto(`${node.origin}/healthz`);
  await page.evaluate(() => sessionStorage.setItem('flashgate:state', 'asked'));
  await page.goto(`${node.origin}/?sale=${sale.id}#jwt=${visitor.jwt}&state=asked`);
  return visitor;
}

export const button = (page, name) => page.getByRole('button', { name, exact: typeof name === 'string' });
export const press = (page, name) => button(page, name).click();
export const see = (page, text) => page.getByText(text).first().waitFor();
export const isGrey = (page, name) => button(page, name).isDisabled();

/** Holds the page as it stands to axe and to a narrow phone. With SCREENSHOTS set, also saves it in both languages. */
export async function inspect(page, name) {
  expect(await seriousViolations(page)).toEqual([]);
  const viewport = page.viewportSize();
  await page.setViewportSize({ ...viewport, width: NARROWEST });
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(NARROWEST);
  await page.setViewportSize(viewport);
  if (!process.env.SCREENSHOTS) return;
  for (let turn = 0; turn < 2; turn++) {
    await photograph(page, `${name}-${(await page.locator('html').getAttribute('lang')).slice(0, 2)}`);
    await page.locator('header [lang]').dispatchEvent('click');
  }
}

/**
 * Reloads the page, and from then on lets `decide(purchase, count)` handle its purchases, on the socket or over HTTP.
 * It may `send` one on, `loseReply` after sending it, or `refuse` it with some errors. Returns their inputs.
 */
export async function onPurchases(page, decide = (purchase) => purchase.send()) {
  const sent = [];
  const isPurchase = (text) => text?.includes('mutation Purchase');
  await page.route('**/graphql', (route) => {
    if (!isPurchase(route.request().postData())) return route.continue();
    const purchase = {
      send: () => route.continue(),
      loseReply: () => route.fetch(),
      refuse: (errors) => route.fulfill({ status: 503, json: { errors } }),
    };
    return decide(purchase, sent.push(route.request().postDataJSON().variables.input));
  });
  await page.routeWebSocket('**/graphql', (socket) => {
    const server = socket.connectToServer();
    socket.onMessage((text) => {
      if (!isPurchase(text)) return server.send(text);
      const { id, payload } = JSON.parse(text);
      const purchase = {
        send: () => server.send(text),
        loseReply: () =>
          new Promise((resolve) => {
            server.onMessage((reply) => reply.includes(id) && resolve(reply));
            server.send(text);
          }),
        refuse: (errors) => socket.send(JSON.stringify({ id, type: 'error', payload: errors })),
      };
      return decide(purchase, sent.push(payload.variables.input));
    });
  });
  await page.getByRole('heading', { level: 1 }).waitFor();
  await page.reload();
  return sent;
}
