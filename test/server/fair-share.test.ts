import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { POLL_SALE, SERVER_TIME } from '../../dist/src/client/documents.js';
import { ReadCache } from '../../dist/src/modules/catalog/read-cache.js';
import { Operation } from '../../dist/src/server/graphql/operations.js';
import { ACCESS, ADMIN_TOKEN, newBuyer, openSocket, outcomeOf, PURCHASE, times } from '../support/api.ts';
import { heldOrder, stateOf } from '../support/money.ts';
import { useShop } from '../support/shop.ts';

const shop = useShop();

const at = (address) => ({ 'x-forwarded-for': address });
const aliases = (count, field, prefix = 'a') =>
  Array.from({ length: count }, (_, n) => `${prefix}${n}: ${field}`).join(' ');
/** Charged some 50 ms for the rows that it asks for, though it is quick to refuse. */
const costly = () => ({ query: `{ ${aliases(5, 'sales(first: 1000) { nextCursor }')} }` });
const CHEAP = { query: SERVER_TIME };

async function statusOf(pending) {
  const response = await pending;
  await response.text();
  return response.status;
}

/** Repeats a request until it gets that status. */
const repeatUntil = (status, send) => expect.poll(() => statusOf(send()), { interval: 1 }).toBe(status);

/** A node that has learnt the usual Accept header, and so runs the operations that it knows without Apollo. */
async function freshNode(options) {
  const node = await shop.addNode(options);
  await node.admin(SERVER_TIME);
  return node;
}

function spyOn(method) {
  const spy = vi.spyOn(Operation.prototype, method);
  onTestFinished(() => spy.mockRestore());
  return spy;
}

describe("a caller's budget", () => {
  /** Routine work, so that only the caller's own budget stops it. */
  const PAGES = `{ ${aliases(30, 'sales(first: 1000) { nextCursor }')} }`;
  async function nodeWithCostlyRoutine(options) {
    const node = await freshNode(options);
    for (let i = 0; i < 2; i++) await node.sendAsAdmin(PAGES);
    return node;
  }

  it('runs out for an account at any address and on any transport, spares others, and comes back', async () => {
    const node = await nodeWithCostlyRoutine();
    const [greedy, modest] = await times(2, () => newBuyer());
    const sale = await shop.createSale();
    const socket = node.connect(greedy.jwt, { lazy: false, onNonLazyError() {} });
    await expect.poll(socket.watch(`subscription ${ACCESS}`, { id: sale.id }).last).toBeDefined();
    let refusal = {};
    await expect
      .poll(async () => {
        const response = await node.post({ query: PAGES }, greedy.jwt, at('203.0.113.1'));
        refusal = {
          status: response.status,
          retryAfter: response.headers.get('retry-after'),
          ...(await response.json()).errors[0].extensions,
        };
        return refusal;
      })
      .toMatchObject({ status: 429, code: 'RATE_LIMITED' });
    expect(refusal.retryAfter).toBe(String(Math.ceil(refusal.retryAfterMs / 1000)));
    expect(await statusOf(node.post(CHEAP, modest.jwt, at('203.0.113.1')))).toBe(200);
    expect(await statusOf(node.post(CHEAP, undefined, at('203.0.113.1')))).toBe(200);

    await repeatUntil(200, () => node.post({ query: PAGES }, greedy.jwt));
    expect(await statusOf(node.post(CHEAP, greedy.jwt, at('198.51.100.1')))).toBe(429);
    const feeds = [socket, node.connect(greedy.jwt)].map((each) =>
      each.watch(`subscription ${ACCESS}`, { id: sale.id }),
    );
    for (const feed of feeds) await expect.poll(() => feed.errors?.code).toBe(1013);
  });

  it("runs out for an address's visitors, whose buyers and public reads go on", async () => {
    const node = await nodeWithCostlyRoutine();
    const sale = await shop.createSale();
    const office = at('203.0.113.2');
    await repeatUntil(429, () => node.post({ query: PAGES }, undefined, office));
    expect(await statusOf(node.post(CHEAP, undefined, at('203.0.113.3')))).toBe(200);
    expect(outcomeOf(await node.purchase(await node.enter(sale, undefined, { from: '203.0.113.2' })))).toBe(
      'ORDER',
    );
    const read = (headers) =>
      statusOf(node.post({ query: POLL_SALE, variables: { saleId: sale.id } }, undefined, headers));
    await expect
      .poll(async () => {
        await read(at('198.51.100.1'));
        const spend = () => statusOf(node.post({ query: PAGES }, undefined, office));
        return [await spend(), await read(office), await spend()];
      })
      .toEqual([429, 200, 429]);
  });

  it('runs out for a network whose visitor keeps changing address', async () => {
    const node = await nodeWithCostlyRoutine();
    let subnet = 0;
    await repeatUntil(429, () => node.post({ query: PAGES }, undefined, at(`2001:db8:1:${subnet++}::1`)));
    expect(await statusOf(node.post(CHEAP, undefined, at('2001:db8:2::1')))).toBe(200);
  });

  it("does not apply to the admin, or to the shop's own machines", async () => {
    const node = await nodeWithCostlyRoutine();
    for (let i = 0; i < 20; i++)
      for (const bearer of [ADMIN_TOKEN, undefined])
        expect(await statusOf(node.post({ query: PAGES }, bearer))).toBe(200);
  });

  it('is charged for documents that turn out to be invalid', async () => {
    const node = await freshNode();
    const { jwt } = await newBuyer();
    const query = `{ ${Array.from({ length: 100 }, (_, n) => `purchaseAcces${n}`).join(' ')} }`;
    await expect.poll(() => statusOf(node.post({ query }, jwt)), { interval: 1 }).toBeOneOf([429, 503]);
  });

  it("stops a busy node checking an address's JWTs once many were bad, bar those that it knows", async () => {
    const node = await nodeWithCostlyRoutine({ env: { FLASHGATE_MAX_LOOP_DELAY_MS: '5000' } });
    const [known, office] = [await newBuyer(), at('203.0.113.4')];
    await node.ask(SERVER_TIME, {}, known.jwt, office);
    await times(300, () => statusOf(node.post(CHEAP, `${known.jwt}x`, office)));
    const signIn = async (headers) => statusOf(node.post(CHEAP, (await newBuyer()).jwt, headers));
    expect(await signIn(office)).toBe(200);

    // The node shares this thread, so this makes every turn of its loop late.
    const stall = setInterval(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 150), 1);
    onTestFinished(() => clearInterval(stall));
    await expect
      .poll(async () => {
        await times(4, async () => statusOf(node.post({ query: PAGES }, (await newBuyer()).jwt)));
        return Promise.all([
          signIn(office),
          signIn(at('198.51.100.1')),
          statusOf(node.post(CHEAP, known.jwt, office)),
        ]);
      })
      .toEqual([503, 200, 200]);
  });

  it("is charged for a subscription's events, and for messages", async () => {
    const node = await freshNode();
    const sale = await shop.createSale({ stock: [1, 1, 1, 1] });
    await shop.node.admin(
      'mutation ($id: ID!, $text: String) { updateProduct(productId: $id, input: { description: $text }) { id } }',
      { id: sale.items[0].product.id, text: 'x'.repeat(10_000) },
    );
    const watch = async (fields) =>
      node.watch(
        `subscription { saleUpdates(saleId: "${sale.id}") { sale { ${fields} } } }`,
        {},
        (await newBuyer()).jwt,
      );
    const [modest, greedy] = [
      await watch('title'),
      await watch(`items { product { ${aliases(25, 'description')} } }`),
    ];
    await expect.poll(modest.last).toBeDefined();
    await expect
      .poll(() => shop.updateSale(sale, { title: randomUUID() }).then(() => greedy.errors?.code))
      .toBe(1013);
    await shop.updateSale(sale, { title: 'Last' });
    await expect.poll(() => modest.last().sale.title).toBe('Last');

    const { socket } = await openSocket(node);
    socket.send(
      JSON.stringify({
        type: 'connection_init',
        payload: { authorization: `Bearer ${(await newBuyer()).jwt}` },
      }),
    );
    const ping = JSON.stringify({ type: 'ping', payload: { padding: 'x'.repeat(30_000) } });
    socket.on('message', () => socket.send(ping));
    expect((await once(socket, 'close'))[0]).toBe(1013);
  });
});

describe('heavy callers', () => {
  it('share one bounded pool, however many they are, while ordinary callers send what they like', async () => {
    const node = await freshNode();
    const heavy = await times(50, () => newBuyer());
    const round = () => times(50, (n) => statusOf(node.post(costly(), heavy[n].jwt)));
    expect(await round()).toEqual(Array(50).fill(200));
    const statuses = [...(await round()), ...(await round())];
    expect(statuses).toContain(503);
    expect(statuses).not.toContain(429);
    const buyer = await node.enter(await shop.createSale());
    expect(outcomeOf(await node.purchase(buyer))).toBe('ORDER');
    await repeatUntil(200, () => node.post(costly(), heavy[0].jwt));
  });
});

describe('large operations', () => {
  it.each(['new', 'known'])(
    'that are %s run only a few at a time, though each caller has their whole budget',
    async (age) => {
      const node = await freshNode({ proxied: true });
      const buyers = await times(20, () => newBuyer());
      const query = `{ ${aliases(10, 'myOrders(first: 100) { nodes { id history { event at status actor version } lines { sku itemId quantity } } }')} }`;
      await node.ask(query, {}, buyers[0].jwt);
      const read = node.postgres.holdRequest(buyers[1].id);
      const statuses = [];
      const ask = async (n) =>
        statuses.push(
          await statusOf(node.post({ query: age === 'new' ? `${query} # ${n}` : query }, buyers[n].jwt)),
        );
      const first = ask(1);
      const { release } = await read;
      const rest = times(18, (n) => ask(n + 2));
      await expect.poll(() => statuses.filter((status) => status === 503).length).toBeGreaterThan(12);
      expect(await statusOf(node.post({ query: '{ small: serverTime }' }, (await newBuyer()).jwt))).toBe(200);
      await release();
      await Promise.all([first, rest]);
      expect(new Set(statuses)).toEqual(new Set([200, 503]));
      await repeatUntil(200, async () => node.post({ query }, (await newBuyer()).jwt));
    },
  );
});

describe('a node that is short', () => {
  it('turns away heavy callers, then visitors, other buyers, purchases and holders, and payers last', async () => {
    const node = await freshNode({ proxied: true, env: { FLASHGATE_MAX_IN_FLIGHT: '10' } });
    const [holder, heavyHolder] = await times(2, () => heldOrder(shop));
    const [sale, otherSale] = await times(2, () => shop.createSale({ stock: 100, limitPerBuyer: 100 }));
    const [buyer, browser] = await times(2, () => node.enter(otherSale));
    const waiting = await times(10, () => shop.node.enter(sale));
    for (let i = 0; i < 3; i++) await statusOf(node.post(costly(), heavyHolder.buyer.jwt));
    // Each is answered without a store.
    const probes = {
      heavy: () => node.post(CHEAP, heavyHolder.buyer.jwt),
      visitor: () => node.post(CHEAP),
      buyer: () => node.post(CHEAP, browser.jwt),
      purchase: () =>
        node.post({ query: PURCHASE, variables: { input: { ...buyer.input, lines: [] } } }, buyer.jwt),
      holder: () => node.post(CHEAP, holder.buyer.jwt),
      payer: () => node.post({ query: 'mutation { payOrder(orderId: "none") { __typename } }' }, browser.jwt),
      admin: () => node.post(CHEAP, ADMIN_TOKEN),
    };
    async function refused() {
      const names = [];
      for (const [name, send] of Object.entries(probes))
        if ((await statusOf(send())) === 503) names.push(name);
      return names;
    }
    expect(await refused()).toEqual([]);

    // A sale's purchases stay in flight for as long as Postgres does not get the first.
    const commit = node.postgres.holdRequest('deadline_ms":');
    const pending = [];
    for (const [inFlight, count] of [
      [3, 1],
      [5, 2],
      [8, 3],
      [10, 4],
    ]) {
      while (pending.length < inFlight) pending.push(node.purchase(waiting[pending.length]));
      await expect
        .poll(async () => (await node.admin('{ status { inFlight } }')).status.inFlight)
        .toBe(inFlight);
      await expect.poll(refused, { timeout: 2000 }).toEqual(Object.keys(probes).slice(0, count));
    }
    await (await commit).release();
    await Promise.all(pending);
    expect(stateOf(await node.money.pay(holder.buyer, holder.order))).toBe('INSUFFICIENT_BALANCE');
  });

  it('keeps two thirds of its sockets for buyers', async () => {
    const node = await shop.addNode({ env: { FLASHGATE_MAX_SOCKETS: '6' } });
    const { id } = await shop.createSale();
    const outcomes = [];
    for (const jwt of [undefined, undefined, undefined, (await newBuyer()).jwt]) {
      const feed = node.watch(`subscription { saleUpdates(saleId: "${id}") { serverTime } }`, {}, jwt);
      await expect.poll(() => feed.last() ?? feed.errors).toBeDefined();
      outcomes.push(feed.errors?.code ?? 'open');
    }
    expect(outcomes).toEqual(['open', 'open', 1013, 'open']);
  });
});

describe('a document', () => {
  it('is compiled once a crowd uses it, and then outlasts any number of new ones, also by its hash', async () => {
    const node = await freshNode();
    const [compile, run] = [spyOn('compile'), spyOn('run')];
    const query = '{ now: serverTime }';
    const extensions = {
      persistedQuery: { version: 1, sha256Hash: createHash('sha256').update(query).digest('hex') },
    };
    const askBothWays = async (headers) => {
      for (const body of [{ query }, { extensions }])
        expect((await (await node.post(body, undefined, headers)).json()).data.now).toBeDefined();
    };
    await node.post({ query, extensions });
    for (let n = 0; n < 150; n++) await askBothWays(at(`203.0.${n % 50}.1`));
    expect(compile).not.toHaveBeenCalled();
    for (let n = 50; n < 110; n++) await askBothWays(at(`203.0.${n}.1`));
    expect(new Set(compile.mock.contexts).size).toBe(2);

    for (let n = 0; n < 15; n++) await node.ask(`{ t${n}: serverTime } #${'x'.repeat(90_000)}`);
    run.mockClear();
    await askBothWays();
    await node.ask(SERVER_TIME);
    expect(run.mock.contexts.map(({ isEstablished }) => isEstablished)).toEqual([true, true, true]);
  });

  it('of the largest size works at a modest rate', async () => {
    const node = await freshNode();
    const sale = await shop.createSale();
    const query = `{ ${aliases(85, `sale(id: "${sale.id}") { title }`)} }`;
    for (let n = 0; n < 5; n++)
      expect(Object.keys(await node.ask(`${query} # ${n}`, {}, undefined, at('203.0.113.9')))).toHaveLength(
        85,
      );
  });
});

it('keeps a sale in memory through a flood of made-up ids', async () => {
  const node = await freshNode();
  const sale = await shop.createSale();
  const get = vi.spyOn(ReadCache.prototype, 'get');
  onTestFinished(() => get.mockRestore());
  await node.ask(POLL_SALE, { saleId: sale.id });
  const cache = get.mock.contexts[get.mock.calls.findIndex(([key]) => key === sale.id)];
  await times(11_000, () => cache.get(randomUUID()));
  expect(cache.knows(sale.id)).toBe(true);
});
