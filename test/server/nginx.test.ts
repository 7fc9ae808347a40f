import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fetch } from 'undici';
import { describe, expect, it, onTestFinished } from 'vitest';
import { repeat } from '../../dist/load/support/driver.js';
import { agentFrom, onPath, postThrough, startNginx, webSocketFrom } from '../../dist/load/support/nginx.js';
import { httpRunner, request } from '../../dist/src/client/api.js';
import { PAY_ORDER } from '../../dist/src/client/documents.js';
import { keepTrying, mutate } from '../../dist/src/client/refusals.js';
import {
  ACCESS,
  ADMIN_TOKEN,
  countBy,
  errorOf,
  newBuyer,
  nodeApi,
  outcomeOf,
  PURCHASE,
  times,
} from '../support/api.ts';
import { heldOrder } from '../support/money.ts';
import { useShop } from '../support/shop.ts';

const CDN = '127.0.0.7';
const shop = useShop({ FLASHGATE_TRUSTED_PROXIES: '127.0.0.1' });

/** `edits` are pairs of a text in the file and what takes its place. */
async function proxy(edits = [], nodes = [shop.node, shop.node]) {
  const edit = (config) =>
    edits.reduce((text, [old, replacement]) => {
      expect(text).toContain(old);
      return text.replace(old, replacement);
    }, config);
  const nginx = await startNginx(
    nodes.map(({ url }) => url),
    onTestFinished,
    edit,
  );
  function from(address, commonHeaders) {
    const dispatcher = agentFrom(nginx, address);
    onTestFinished(() => dispatcher.destroy());
    const get = (path, headers, init) =>
      fetch(new URL(path, nginx.url), { dispatcher, headers: { ...commonHeaders, ...headers }, ...init });
    const post = (body, bearer = '') =>
      get(
        '/graphql',
        { authorization: bearer && `Bearer ${bearer}`, 'content-type': 'application/json' },
        { method: 'POST', body: JSON.stringify(body) },
      );
    return {
      get,
      post,
      api: (bearer) => ({ url: nginx.url, bearer: () => bearer, post: postThrough(dispatcher) }),
      status: async () => {
        const response = await get('/healthz');
        await response.text();
        return response.status;
      },
      purchase: async ({ jwt, input }) =>
        outcomeOf((await (await post({ query: PURCHASE, variables: { input } }, jwt)).json()).data.purchase),
      async openSocket() {
        const socket = new (webSocketFrom(nginx, address))(
          nginx.url.replace('http', 'ws'),
          'graphql-transport-ws',
        );
        onTestFinished(() => socket.terminate());
        return once(socket, 'open').then(
          () => 'open',
          ({ message }) => message.slice(-3),
        );
      },
    };
  }
  return { ...nginx, from };
}

const block = (network) =>
  shop.node.admin(`mutation { blockNetwork(network: "${network}", reason: "test") }`);
const TRUST_CDN = ['# set_real_ip_from 198.51.100.0/24', `set_real_ip_from ${CDN}`];
const FEW_REQUESTS = [
  ['client_requests:32m rate=500r/s', 'client_requests:32m rate=1r/m'],
  ['client_requests burst=30000', 'client_requests burst=2'],
];

describe.runIf(onPath('nginx'))('deploy/nginx.conf', () => {
  it('caches public reads alone, carries sockets, names the client, and gets round a stopped node', async () => {
    const nodes = await times(2, () => shop.addNode({ ownProcess: true }));
    const nginx = await proxy([], nodes);
    const { get, purchase } = nginx.from('127.0.0.9', { 'x-forwarded-for': '203.0.113.1' });
    expect((await get('/')).status).toBe(200);
    expect((await get('/metrics', { authorization: `Bearer ${ADMIN_TOKEN}` })).status).toBe(404);

    const sale = await shop.createSale({ hideCounts: true });
    const read = async (headers) =>
      (await (await get(`/graphql?query={sale(id:"${sale.id}"){items{stock}}}`, headers)).json()).data.sale
        .items[0].stock;
    const cacheStatuses = () =>
      readFileSync(join(nginx.folder, 'access.log'), 'utf8').match(/"cache":"\w*"/g) ?? [];
    await expect.poll(async () => (await read()) ?? cacheStatuses()).toContain('"cache":"HIT"');
    expect([await read({ authorization: `Bearer ${ADMIN_TOKEN}` }), await read()]).toEqual([10, null]);

    const [buyer, other] = await times(2, () => shop.node.enter(sale));
    const feed = nodeApi(nginx.url)
      .connect(buyer.jwt, { webSocketImpl: webSocketFrom(nginx, '127.0.0.9') })
      .watch(`subscription ${ACCESS}`, { id: sale.id });
    await expect.poll(() => feed.last()?.state).toBe('GRANTED');

    await nodes[0].kill('SIGTERM');
    expect(await times(4, () => purchase(buyer))).toEqual(Array(4).fill('ORDER'));
    await nodes[1].admin('mutation { blockNetwork(network: "127.0.0.9/32", reason: "test") }');
    expect(await purchase(other)).toBe('BLOCKED');
  });

  it("keeps each origin's CORS header apart in its cache", async () => {
    const origins = ['https://a.example', 'https://b.example'];
    const node = await shop.addNode({ env: { FLASHGATE_ALLOWED_ORIGINS: origins.join() } });
    const { get } = (await proxy([], [node, node])).from('127.0.0.2');
    for (const origin of [...origins, ...origins, ...origins])
      expect(
        (await get('/graphql?query={sales{nextCursor}}', { origin })).headers.get(
          'access-control-allow-origin',
        ),
      ).toBe(origin);
  });

  it.each([
    ['nginx', [TRUST_CDN], '127.0.0.1'],
    ['the nodes', [], `127.0.0.1,${CDN}`],
  ])('names the client behind a CDN that is known to %s', async (_, edits, FLASHGATE_TRUSTED_PROXIES) => {
    await block('203.0.113.64/26');
    const node = await shop.addNode({ env: { FLASHGATE_TRUSTED_PROXIES } });
    const nginx = await proxy(edits, [node, node]);
    const buyer = await node.enter(await shop.createSale());
    const purchase = (peer, chain) => nginx.from(peer, { 'x-forwarded-for': chain }).purchase(buyer);
    expect(await purchase(CDN, '203.0.113.1, 203.0.113.70')).toBe('BLOCKED');
    expect(await purchase(CDN, '203.0.113.70, 203.0.113.1')).toBe('ORDER');
    expect(await purchase('127.0.0.2', '203.0.113.70')).toBe('ORDER');
  });

  it('refuses a flooding account as Flashgate would, so that the client waits and tries again', async () => {
    const office = (await proxy([['rate=20r/s', 'rate=1r/s']])).from('127.0.0.2');
    const { buyer, order } = await heldOrder(shop);
    await shop.money.credit(buyer, 500);
    const ask = (bearer) => office.post({ query: '{ __typename }' }, bearer);
    let refused = null;
    await repeat(
      (index) => !refused && index < 1000,
      async () => {
        const response = await ask(buyer.jwt);
        const body = await response.json();
        if (response.status === 429)
          refused = { headers: Object.fromEntries(response.headers), ...errorOf(body) };
      },
      8,
    );
    expect(refused).toMatchObject({
      code: 'RATE_LIMITED',
      headers: {
        'content-type': 'application/json',
        'access-control-allow-origin': '*',
        'retry-after': String(refused.retryAfterMs / 1000),
      },
    });

    const waits = [];
    const payments = await times(3, () =>
      keepTrying(() => mutate(httpRunner(office.api(buyer.jwt)), PAY_ORDER, { orderId: order.id }), {
        onWait: ({ code }) => waits.push(code),
      }),
    );
    expect([payments.map(({ status }) => status), new Set(waits)]).toEqual([
      Array(3).fill('PAID'),
      new Set(['RATE_LIMITED']),
    ]);
    expect((await ask((await newBuyer()).jwt)).status).toBe(200);
  });

  it("limits each true client address or IPv6 /64, but not the shop's own", async () => {
    const nginx = await proxy([...FEW_REQUESTS, TRUST_CDN, ['# 203.0.113.10 1', '203.0.113.10 1']]);
    const statusesOf = async (peer, addressOf) =>
      countBy(await times(5, (n) => nginx.from(peer, { 'x-forwarded-for': addressOf(n) }).status()));
    const limited = { 200: 3, 429: 2 };
    expect(await statusesOf(CDN, () => '203.0.113.1')).toEqual(limited);
    expect(await statusesOf(CDN, (n) => `203.0.114.${n + 8}`)).toEqual({ 200: 5 });
    expect(await statusesOf(CDN, (n) => `2001:db8:0:a::${n}`)).toEqual(limited);
    expect(await statusesOf(CDN, (n) => `2001:db8:1:${n}::1`)).toEqual({ 200: 5 });
    expect(await statusesOf(CDN, () => '203.0.113.10')).toEqual({ 200: 5 });
    expect(await statusesOf('127.0.0.2', () => '203.0.113.10')).toEqual(limited);
  });

  it('limits the sockets of an address and in all, and goes on taking requests', async () => {
    const nginx = await proxy([
      ['client_connections 10000', 'client_connections 2'],
      ['sockets 50000', 'sockets 3'],
    ]);
    const [first, second] = [nginx.from('127.0.0.2'), nginx.from('127.0.0.3')];
    const outcomes = [];
    for (const client of [first, first, first, second, second]) outcomes.push(await client.openSocket());
    expect(outcomes).toEqual(['open', 'open', '429', 'open', '429']);
    expect(await second.status()).toBe(200);
  });

  it("does not throttle the shop's backend, or an office of 1,000 buyers", { timeout: 120_000 }, async () => {
    const office = (await proxy()).from('127.0.0.2');
    const sale = await shop.createSale({ stock: 1000 });
    const query = '{ serverTime }';
    await repeat(
      (index) => index < 1000,
      async () => {
        const { jwt } = await newBuyer();
        const [{ purchaseAccess }] = await Promise.all([
          request(office.api(jwt), `query ${ACCESS}`, { id: sale.id }),
          request(office.api(''), query),
          request(office.api(ADMIN_TOKEN), query),
        ]);
        const input = {
          saleId: sale.id,
          token: purchaseAccess.token,
          lines: [{ itemId: sale.items[0].id }],
          idempotencyKey: 'a',
        };
        await request(office.api(jwt), PURCHASE, { input });
      },
      32,
    );
    expect(await shop.orderIds(sale)).toHaveLength(1000);
  });
});
