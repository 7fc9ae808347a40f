import { describe, expect, it } from 'vitest';
import { ADMIN_TOKEN, errorOf, newBuyer, times } from '../../support/api.ts';
import { inMs, useShop } from '../../support/shop.ts';

const shop = useShop();

const TITLE = 'query ($id: ID!) { sale(id: $id) { title } }';

const get = (node, query, headers) => fetch(`${node.url}?${new URLSearchParams({ query })}`, { headers });

describe('public reads', () => {
  it('make one Postgres query for 1,000 concurrent misses, of a sale, a product or an unknown id', async () => {
    const node = await shop.addNode({ proxied: true });
    const sale = await shop.createSale();
    await node.ask('{ serverTime }');
    for (const [field, id, found] of [
      ['sale', sale.id, true],
      ['product', sale.items[0].product.id, true],
      ['sale', crypto.randomUUID(), false],
    ]) {
      const query = (index) =>
        `query ($id: ID!) { ${Array.from({ length: 100 }, (_, n) => `r${index}_${n}:${field}(id:$id){id}`).join(' ')} }`;
      // Validated and compiled beforehand, so that the misses truly overlap.
      for (let warmUp = 0; warmUp < 2; warmUp++)
        await times(10, (index) => node.ask(query(index), { id: `warm-${warmUp}` }));
      node.postgres.forgetSent();
      const replies = await times(10, (index) => node.ask(query(index), { id }));
      expect(replies.flatMap(Object.values)).toEqual(Array(1000).fill(found ? { id } : null));
      expect(node.postgres.timesSent(id)).toBe(1);
    }
  });

  it('come from Redis on a node that has not read them yet', async () => {
    const node = await shop.addNode({ proxied: true });
    await node.ask(TITLE, { id: crypto.randomUUID() });
    // Tried until no expiry or news falls between the two reads.
    await expect
      .poll(async () => {
        const id = crypto.randomUUID();
        await shop.node.ask(TITLE, { id });
        await expect.poll(() => shop.redis.exists(`${shop.keyPrefix}{reads}:sale:${id}`)).toBe(1);
        await node.ask(TITLE, { id });
        return { redis: node.redis.timesSent(id), postgres: node.postgres.timesSent(id) };
      })
      .toEqual({ redis: 1, postgres: 0 });
  });

  it("show an admin's edit at once on the same node, and within a second on one that hears no news", async () => {
    const deaf = await shop.addNode({ proxied: true });
    const sale = await shop.createSale({ title: 'Before' });
    const query = 'query ($id: ID!) { sale(id: $id) { title items { product { name } } } }';
    deaf.redis.down();
    for (const node of [deaf, shop.node])
      expect((await node.ask(query, { id: sale.id })).sale.title).toBe('Before');
    await shop.updateSale(sale, { title: 'After' });
    await shop.node.admin(
      `mutation { updateProduct(productId: "${sale.items[0].product.id}", input: { name: "Boot" }) { id } }`,
    );
    const edited = { sale: { title: 'After', items: [{ product: { name: 'Boot' } }] } };
    expect(await shop.node.ask(query, { id: sale.id })).toEqual(edited);
    await shop.reach(inMs(1000));
    expect(await deaf.ask(query, { id: sale.id })).toEqual(edited);
  });

  it('show the opening at its instant, however lately they were cached', async () => {
    const sale = await shop.createSale({ startsAt: inMs(3000) });
    const phase = async () =>
      (await shop.node.ask('query ($id: ID!) { sale(id: $id) { phase } }', { id: sale.id })).sale.phase;
    expect(await phase()).toBe('SCHEDULED');
    await shop.reach(Date.parse(sale.startsAt) - 300);
    await phase();
    await shop.reach(Date.parse(sale.startsAt) + 5);
    expect(await phase()).toBe('OPEN');
  });

  it('page through the sales, newest first, each once', async () => {
    for (let i = 0; i < 5; i++) await shop.createSale();
    const seen = [];
    let after = null;
    do {
      const { sales } = await shop.node.ask(
        'query ($after: String) { sales(first: 2, after: $after) { nodes { id } nextCursor } }',
        { after },
      );
      seen.push(...sales.nodes);
      after = sales.nextCursor;
    } while (after);
    expect(seen).toEqual(await shop.sql('SELECT id FROM sales ORDER BY seq DESC'));
    for (const [field, args] of [
      ['first', 'first: 0'],
      ['first', 'first: 101'],
      ['after', 'after: "junk"'],
    ]) {
      expect(errorOf(await shop.node.send(`{ sales(${args}) { nextCursor } }`))).toMatchObject({
        code: 'BAD_USER_INPUT',
        field,
      });
    }
  });
});

describe('HTTP caching', () => {
  it('lets a CDN keep a public GET for a second, and revalidate it', async () => {
    const query = `{ sale(id: "${(await shop.createSale()).id}") { title } }`;
    const first = await get(shop.node, query);
    expect(first.headers.get('cache-control')).toBe('public, max-age=1');
    const again = await get(shop.node, query, { 'if-none-match': first.headers.get('etag') });
    expect(again.status).toBe(304);
  });

  it('stores nothing that is private, timed or in error, in Apollo or compiled', async () => {
    const sale = await shop.createSale();
    const { jwt } = await newBuyer();
    const title = `sale(id: "${sale.id}") { title }`;
    for (const [query, bearer] of [
      ['{ serverTime }'],
      [`{ ${title} serverTime }`],
      [`{ ${title} myOrders { nodes { id } } }`, jwt],
      [`{ myOrders { nodes { id } } ${title} }`, jwt],
      [`{ purchaseAccess(saleId: "${sale.id}") { token } }`, jwt],
      [`{ ${title} }`, ADMIN_TOKEN],
      ['{ sales(first: 0) { nextCursor } }'],
    ]) {
      for (let round = 0; round < 2; round++) {
        const { headers } = await get(shop.node, query, bearer && { authorization: `Bearer ${bearer}` });
        expect([query, headers.get('cache-control'), headers.get('etag')]).toEqual([query, 'no-store', null]);
      }
    }
  });

  it("never gives one buyer another's reply to the same request", async () => {
    const node = await shop.addNode();
    const sale = await shop.createSale();
    const tokens = [];
    for (let i = 0; i < 4; i++) tokens.push((await node.enter(sale)).input.token);
    expect(new Set(tokens).size).toBe(4);
  });
});
