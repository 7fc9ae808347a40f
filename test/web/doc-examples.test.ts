import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { build } from 'esbuild';
import { describe, expect, it, onTestFinished } from 'vitest';
import { JWT_SECRET, newBuyer } from '../support/api.ts';
import { useBrowser } from '../support/browser.ts';
import { press, see } from '../support/buyer-page.ts';
import { QUIZ } from '../support/crowd.ts';
import { scratchFolder } from '../support/scratch.ts';
import { inMs, useShop } from '../support/shop.ts';

const shop = useShop({ FLASHGATE_WEBHOOK_ALLOWED_NETWORKS: '127.0.0.0/8' });
const browser = useBrowser();

const blocksOf = (page, language) =>
  readFileSync(`docs/${page}.md`, 'utf8').match(new RegExp(`(?<=\`\`\`${language}\\n)[^]+?(?=\`\`\`)`, 'g'));
const bundle = (contents, options) =>
  build({ stdin: { contents, resolveDir: '.' }, bundle: true, ...options });

/** The shop's own site, on an origin of its own. `routes` take a Request and give a Response. */
async function startSite(routes) {
  const server = createServer(async (incoming, outgoing) => {
    const { method, headers } = incoming;
    const url = new URL(incoming.url, origin);
    const request = new Request(url, {
      method,
      headers,
      body: method === 'POST' ? await text(incoming) : undefined,
    });
    const response = (await routes[url.pathname]?.(request)) ?? new Response('The shop');
    outgoing.writeHead(response.status, Object.fromEntries(response.headers)).end(await response.text());
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${server.address().port}`;
  return origin;
}

describe('docs/guides/client.md', () => {
  async function loadExample(name) {
    const source = blocksOf('guides/client', 'js').find((block) => block.includes(`function ${name}`));
    const { outputFiles } = await bundle(source, { write: false, globalName: 'example' });
    const page = await browser.newPage();
    await page.goto(await startSite({}));
    await page.addScriptTag({ content: outputFiles[0].text });
    const sale = await shop.createSale({ ...QUIZ, startsAt: inMs(600_000), minAnswerMs: 200 });
    const { jwt } = await newBuyer();
    return { page, sale, given: { url: shop.node.url, saleId: sale.id, itemId: sale.items[0].id, jwt } };
  }

  it('counts down and buys with the library', async () => {
    const { page, sale, given } = await loadExample('showSale');
    await page.evaluate(({ jwt, itemId, ...given }) => {
      window.shown = {};
      const show = (name) => (value) => (shown[name] = value);
      const lit = Promise.withResolvers();
      const view = {
        showItems: show('items'),
        showSecondsLeft: show('seconds'),
        showResult: show('result'),
        enableButton: (isEnabled) => isEnabled && lit.resolve(itemId),
        buttonPressed: () => lit.promise,
        ask: (prompt) => prompt === 'Six times seven?' && '42',
      };
      example.showSale({ ...given, getJwt: () => jwt, view });
    }, given);
    const shown = () => page.evaluate('shown');
    await expect.poll(shown).toEqual({ items: ['$5.00, 10 left'], seconds: expect.closeTo(590, -2) });
    await shop.updateSale(sale, { startsAt: inMs(0) });
    await expect.poll(shown).toEqual({ items: ['$5.00, 9 left'], seconds: 0, result: 'HELD' });
  });

  it('buys with Apollo Client', async () => {
    const { page, sale, given } = await loadExample('buyWithApollo');
    const subscribed = page.waitForEvent('websocket');
    const buying = page.evaluate(
      (given) => example.buyWithApollo({ ...given, idempotencyKey: 'k', ask: () => '42' }),
      given,
    );
    await subscribed;
    await shop.updateSale(sale, { startsAt: inMs(0) });
    const order = await buying;
    expect([order.status, await shop.orderIds(sale)]).toEqual(['HELD', [order.id]]);
  });
});

describe('docs/getting-started/add-a-drop.md', () => {
  it('takes a customer from sign-in to the warehouse, and gives a second payment back', async () => {
    const outfile = join(scratchFolder(), 'guide.mjs');
    await bundle(blocksOf('getting-started/add-a-drop', 'js').join('\n'), {
      outfile,
      format: 'esm',
      platform: 'node',
    });
    const guide = await import(outfile);
    const [queued, givenBack] = [[], []];
    const own = {
      jwtSecret: JWT_SECRET,
      customerOf: (request) => ({ id: request.headers.get('x-customer') ?? 7, name: '顾客 7' }),
      async startPayment({ id: orderId, total: amount, currency }, location) {
        for (const reference of ['first', 'second'])
          await guide.paymentTaken({ orderId, reference, amount, currency }, own);
        return new Response(null, { status: 303, headers: { location } });
      },
      queueForWarehouse: (orderId, lines) => queued.push([orderId, lines[0].sku]),
      giveBack: ({ reference }) => givenBack.push(reference),
    };
    const site = await startSite({
      '/sign-in': (request) => guide.signIn(request, own),
      '/checkout': (request) => guide.checkout(request, own),
      '/webhook': (request) => guide.webhook(request, own),
    });
    const node = await shop.addNode({
      env: { FLASHGATE_SIGN_IN_URL: `${site}/sign-in`, FLASHGATE_CHECKOUT_URL: `${site}/checkout` },
    });
    const { key, warehouseKey, webhook } = await node.admin(
      blocksOf('getting-started/add-a-drop', 'graphql')[0],
      {
        webhookUrl: `${site}/webhook`,
      },
    );
    Object.assign(own, { dropOrigin: node.origin, apiKey: key.secret, webhookSecret: webhook.secret });

    const [sale, page] = await Promise.all([shop.createSale(), browser.newPage()]);
    await page.goto(`${node.origin}/?sale=${sale.id}#sign-in`);
    await see(page, '顾客 7');
    await press(page, 'Buy now');
    const link = page.getByRole('link', { name: 'Go to checkout' });
    expect(
      (await fetch(await link.getAttribute('href'), { headers: { 'x-customer': 'another' } })).status,
    ).toBe(404);
    await link.click();
    await see(page, 'Paid. It’s yours!');
    const [orderId] = await shop.orderIds(sale);
    await expect.poll(() => [queued, givenBack]).toEqual([[[orderId, 'SKU-0']], ['second']]);
    expect(await guide.parcelFor(orderId, { ...own, warehouseKey: warehouseKey.secret })).toEqual({
      address: null,
      lines: [{ sku: 'SKU-0', netQuantity: 1 }],
    });
    expect((await fetch(`${site}/webhook`, { method: 'POST', body: '{"type":"order.paid"}' })).status).toBe(
      400,
    );
  });
});
