import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { getIntrospectionQuery } from 'graphql';
import { auditServer } from 'graphql-http';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { Operation } from '../../dist/src/server/graphql/operations.js';
import { ADMIN_TOKEN, errorOf, outcomeOf, PURCHASE } from '../support/api.ts';
import { CREATE_SALE, useShop } from '../support/shop.ts';

const shop = useShop({ FLASHGATE_RATE_LIMIT: '1000' });

async function whole(pending) {
  const response = await pending;
  const headers = ['content-type', 'cache-control', 'access-control-allow-origin'].map((name) =>
    response.headers.get(name),
  );
  return { status: response.status, headers, body: await response.text() };
}

describe('GraphQL over HTTP', () => {
  it("passes every MUST of graphql-http's audits, cold and compiled", async () => {
    const node = await shop.addNode();
    for (let round = 0; round < 2; round++) {
      const musts = (await auditServer({ url: node.url })).filter(({ name }) => name.startsWith('MUST'));
      expect(musts.length).toBeGreaterThan(10);
      expect(
        musts.filter(({ status }) => status !== 'ok').map(({ name, reason }) => `${name}: ${reason}`),
      ).toEqual([]);
    }
  });

  it('gives identical replies from Apollo, and from an operation that is interpreted or compiled', async () => {
    const sale = await shop.createSale({ stock: [5, 0], limitPerBuyer: 5 });
    const buyer = await shop.node.enter(sale);
    await shop.node.purchase(buyer);
    const purchase = (change) => [PURCHASE, { input: { ...buyer.input, ...change } }, buyer.jwt];
    const itemId = sale.items[0].id;
    const input = await shop.saleInput();
    const cases = [
      [
        'query ($id: ID!, $no: Boolean = false) { __typename a: sale(id: $id) { ...S title @skip(if: $no) } } fragment S on Sale { __typename startsAt items { price product { name imageUrl } } }',
        sale,
        ADMIN_TOKEN,
      ],
      ['query ($id: ID!) { sale(id: $id) { id } }', { id: 7 }, ADMIN_TOKEN],
      ['query ($id: ID!) { sale(id: $id) { id } }', { id: 1.5 }],
      ['query ($id: ID!) { sale(id: $id) { id } }', {}],
      ['query ($n: Int = 1) { sales(first: $n) { nextCursor } }', { n: null }],
      ['query ($n: Int = 1) { sales(first: $n) { nextCursor } }', { n: '1' }],
      ['query ($n: Int = 1) { sales(first: $n) { nextCursor } }', { n: 2 ** 31 }],
      ['{ order(id: "1") { id } sale(id: "1") { id } }'],
      ['{ orders { nextCursor } }', {}, buyer.jwt],
      ['{ myOrders { nodes { id createdAt lines { sku } } } }', {}, buyer.jwt],
      [getIntrospectionQuery()],
      purchase({}),
      purchase({ lines: { itemId } }),
      purchase({ lines: [{ itemId, quantity: null }] }),
      purchase({ lines: [{ itemId, quantity: 0 }] }),
      purchase({ lines: [null] }),
      purchase({ lines: [{ itemId: sale.items[1].id }], idempotencyKey: 'gone' }),
      purchase({ surprise: 1 }),
      purchase({ token: 5 }),
      [PURCHASE, { input: [] }, buyer.jwt],
      [CREATE_SALE, { input, key: 'same' }, ADMIN_TOKEN],
      [CREATE_SALE, { input: { ...input, startsAt: '2030-01-01T00:00:00' } }, ADMIN_TOKEN],
      [CREATE_SALE, { input: { ...input, challenge: 'constructor' } }, ADMIN_TOKEN],
      [CREATE_SALE, { input: { ...input, published: 1 } }, ADMIN_TOKEN],
    ];
    const runs = vi.spyOn(Operation.prototype, 'run');
    for (const accept of ['application/json', 'application/graphql-response+json']) {
      await shop.node.post({ query: '{ serverTime }' }, undefined, { accept });
      for (const [index, [source, variables, bearer]] of cases.entries()) {
        const send = () =>
          whole(shop.node.post({ query: `${source} # ${accept} ${index}`, variables }, bearer, { accept }));
        runs.mockClear();
        const fromApollo = await send();
        expect(runs).toHaveBeenCalledTimes(0);
        expect(await send(), `case ${index}`).toEqual(fromApollo);
        expect(runs).toHaveBeenCalledTimes(1);
        // The admin's use of it has it compiled.
        await shop.node.post({ query: `${source} # ${accept} ${index}`, variables }, ADMIN_TOKEN, { accept });
        runs.mockClear();
        expect(await send(), `case ${index}, compiled`).toEqual(fromApollo);
        expect(runs.mock.contexts.map(({ isEstablished }) => isEstablished)).toEqual([true]);
      }
    }
    runs.mockRestore();
  });

  it('runs a compiled mutation once, even if a later field fails, and never over GET', async () => {
    const query =
      'mutation { createProduct(input: { name: "Counted" }) { id } pauseSale(saleId: "none") { id } }';
    for (let round = 0; round < 3; round++)
      expect(errorOf(await shop.node.sendAsAdmin(query)).code).toBe('NOT_FOUND');
    const overGet = await fetch(`${shop.node.url}?${new URLSearchParams({ query })}`, {
      headers: { authorization: `Bearer ${ADMIN_TOKEN}` },
    });
    expect(overGet.status).toBe(405);
    expect(await shop.sql("SELECT count(*)::int FROM products WHERE name = 'Counted'")).toEqual([
      { count: 3 },
    ]);
  });

  it('serves persisted queries, compiled too', async () => {
    const query = '{ persisted: serverTime }';
    const extensions = {
      persistedQuery: { version: 1, sha256Hash: createHash('sha256').update(query).digest('hex') },
    };
    const send = async (body) => (await shop.node.post(body)).json();
    expect(errorOf(await send({ extensions }))).toEqual({
      message: 'PersistedQueryNotFound',
      code: 'PERSISTED_QUERY_NOT_FOUND',
    });
    await send({ query, extensions });
    expect(await send({ extensions })).toEqual({ data: { persisted: expect.any(String) } });
  });

  it('refuses what is malformed or too big, with a reason and no stack', async () => {
    const bomb = `{ sale(id: "1") { ${Array.from({ length: 60 }, (_, n) => `i${n}: items { ...I }`).join(' ')} } } fragment I on SaleItem { ${Array.from({ length: 60 }, (_, n) => `s${n}: sku`).join(' ')} }`;
    for (const [body, status, reason] of [
      ['{"query":', 400, 'not JSON'],
      [{ query: '{ nope }' }, 400, 'nope'],
      [{ query: '{' }, 400, 'Syntax Error'],
      [
        { query: `{ ${Array.from({ length: 101 }, (_, n) => `t${n}: serverTime`).join(' ')} }` },
        400,
        'aliases 101',
      ],
      [
        { query: `{ __type(name: "Sale") { ${'ofType { '.repeat(15)}name${' }'.repeat(16)} }` },
        400,
        'depth 17',
      ],
      [{ query: `{ ${'serverTime '.repeat(21)}}` }, 400, 'repeated more than 20 times'],
      [{ query: '{ __schema { types { a: fields { name } b: fields { name } } } }' }, 400, 'cost'],
      [
        { query: PURCHASE, variables: { input: { lines: Array(30_000).fill({}) } } },
        400,
        'more than 1000 JSON values',
      ],
      [{ query: bomb }, 400, 'too big: fields'],
      [
        {
          query: `{ sales { nodes { items { product { a: description b: description c: description d: description } } } } }`,
        },
        400,
        'cost',
      ],
      [{ query: `{ ${'serverTime '.repeat(5001)}}` }, 400, '5000 tokens'],
      [{ query: 'subscription { saleUpdates(saleId: "1") { serverTime } }' }, 400, 'WebSocket'],
      [{ query: '{ serverTime }', padding: 'x'.repeat(100_000) }, 413, 'over 100000 bytes'],
    ]) {
      const response = await shop.node.post(body);
      expect([response.status, errorOf(await response.json())]).toEqual([
        status,
        { message: expect.stringContaining(reason), code: expect.any(String) },
      ]);
    }
  });

  it('says where in a document a fault is, unless the document is too long for that to be quick', async () => {
    const faultAfter = async (lines) => (await shop.node.send(`${'\n'.repeat(lines)}{ nope }`)).errors;
    expect(await faultAfter(300)).toMatchObject([{ locations: [{ line: 301, column: 3 }] }]);
    expect(await faultAfter(3000)).toEqual([
      { message: expect.stringContaining('nope'), extensions: { code: 'GRAPHQL_VALIDATION_FAILED' } },
    ]);
  });

  it('masks an unexpected failure', async () => {
    const node = await shop.addNode({ ownProcess: true, env: { FLASHGATE_LOG_LEVEL: 'silent' } });
    await shop.sql('ALTER TABLE products RENAME TO gone');
    const replies = [
      await node.sendAsAdmin('{ products { nextCursor } }'),
      await node.sendAsAdmin('{ products { nextCursor } }'),
    ];
    await shop.sql('ALTER TABLE gone RENAME TO products');
    expect(replies.map(errorOf)).toEqual(
      Array(2).fill({ message: 'Internal server error.', code: 'INTERNAL_SERVER_ERROR' }),
    );
  });

  it("answers a browser's preflight, and the health checks", async () => {
    const preflight = await fetch(shop.node.url, {
      method: 'OPTIONS',
      headers: { 'access-control-request-headers': 'authorization' },
    });
    expect([preflight.status, preflight.headers.get('access-control-allow-headers')]).toEqual([
      204,
      'authorization',
    ]);
    const statusOf = async (path) => (await fetch(new URL(path, shop.node.url))).status;
    expect(await Promise.all(['/healthz', '/readyz', '/demo/sign-in', '/'].map(statusOf))).toEqual([
      200, 200, 404, 200,
    ]);
  });

  it('serves a request that offers any upgrade but WebSocket as an ordinary one', async () => {
    const node = await shop.addNode({
      env: { FLASHGATE_MAX_SOCKETS_PER_ADDRESS: '1', FLASHGATE_TRUSTED_PROXIES: '10.0.0.0/8' },
    });
    const agent = new Agent({ keepAlive: true, maxSockets: 1 });
    onTestFinished(() => agent.destroy());
    const sockets = new Set();
    async function offer(path, ...parts) {
      const headers = {
        connection: 'Upgrade, HTTP2-Settings',
        upgrade: 'h2c',
        'http2-settings': 'AAMAAABk',
        'content-type': 'application/json',
      };
      const sent = request(node.origin + path, { agent, headers, method: parts.length ? 'POST' : 'GET' });
      for (const part of parts.slice(0, -1)) await new Promise((resolve) => sent.write(part, resolve));
      const [response] = await once(sent.end(parts.at(-1)), 'response');
      sockets.add(response.socket);
      return [response.statusCode, await text(response)];
    }
    const answer = [200, '{"data":{"__typename":"Query"}}'];
    for (let round = 0; round < 5; round++) {
      expect(await offer('/graphql', '{"query":"{ __typename }"}')).toEqual(answer);
      expect(await offer('/graphql', '{"query":', `"{ __typename }"${' '.repeat(90_000)}}`)).toEqual(answer);
      expect(await offer('/graphql?query=%7B__typename%7D')).toEqual(answer);
      expect(await offer('/healthz')).toEqual([200, '{"alive":true}']);
    }
    expect(sockets.size).toBe(1);
  });

  it('sends Vary as one line on every route, with Origin in it wherever the reply names one', async () => {
    const origin = 'https://shop.example';
    const node = await shop.addNode({ env: { FLASHGATE_ALLOWED_ORIGINS: origin } });
    const shared = `/graphql?query=${encodeURIComponent('{ sales { nextCursor } }')}`;
    for (const path of [
      shared,
      shared,
      '/graphql?query=x',
      '/',
      '/console/',
      '/healthz',
      '/metrics',
      '/none',
    ])
      for (const method of ['GET', 'POST', 'OPTIONS']) {
        const [response] = await once(
          request(node.origin + path, { method, headers: { origin } }).end(),
          'response',
        );
        const { vary, 'access-control-allow-origin': allowed } = response.resume().headersDistinct;
        expect(vary, `${method} ${path}`).toEqual([
          allowed ? 'origin, accept, authorization' : 'accept-encoding',
        ]);
      }
  });

  it('finishes a purchase in flight before it stops', async () => {
    const node = await shop.addNode({ ownProcess: true, proxied: true });
    const buyer = await node.enter(await shop.createSale());
    const commit = node.postgres.holdRequest('deadline_ms":');
    const reply = node.purchase(buyer);
    const { release } = await commit;
    const stopped = node.kill('SIGTERM');
    await expect.poll(() => fetch(new URL('/healthz', node.url)).catch(() => 'refused')).toBe('refused');
    await release();
    expect(outcomeOf(await reply)).toBe('ORDER');
    await stopped;
    expect(node.process.exitCode).toBe(0);
  });
});
