import { SignJWT, UnsecuredJWT } from 'jose';
import { describe, expect, it } from 'vitest';
import { ADMIN_TOKEN, countBy, errorOf, JWT_SECRET, newBuyer, outcomeOf, times } from './support/api.ts';
import { useShop } from './support/shop.ts';

const shop = useShop();

const MY_ORDERS = '{ myOrders { nodes { id } } }';
const inSeconds = (seconds) => Math.ceil(Date.now() / 1000) + seconds;
const sign = (claims, secret = JWT_SECRET, alg = 'HS256') =>
  new SignJWT(claims).setProtectedHeader({ alg }).sign(Buffer.from(secret));

describe('a buyer JWT', () => {
  it.each([
    ['missing', () => undefined],
    ['garbage', () => 'a.b.c'],
    ['signed with another secret', () => sign({ sub: 'a', exp: inSeconds(60) }, 'x'.repeat(32))],
    ['signed with another algorithm', () => sign({ sub: 'a', exp: inSeconds(60) }, JWT_SECRET, 'HS512')],
    ['unsigned', () => new UnsecuredJWT({ sub: 'a', exp: inSeconds(60) }).encode()],
    ['expired', () => sign({ sub: 'a', exp: inSeconds(-5) })],
    ['without exp', () => sign({ sub: 'a' })],
    ['without sub', () => sign({ exp: inSeconds(60) })],
    ['with a NUL in sub', () => sign({ sub: 'a\0', exp: inSeconds(60) })],
    ['with a huge sub', () => sign({ sub: 'a'.repeat(3000), exp: inSeconds(60) })],
  ])('is UNAUTHENTICATED when %s, and public fields still work', async (_name, make) => {
    const jwt = await make();
    expect(errorOf(await shop.node.send(MY_ORDERS, {}, jwt)).code).toBe('UNAUTHENTICATED');
    expect(await shop.node.ask('{ sale(id: "1") { id } }', {}, jwt)).toEqual({ sale: null });
  });

  it('stops working when it expires, though it was cached, and its socket gets no more tokens', async () => {
    const node = await shop.addNode({ env: { FLASHGATE_TOKEN_SECONDS: '2' } });
    const sale = await shop.createSale();
    const exp = inSeconds(2);
    const jwt = await sign({ sub: 'brief', exp });
    await node.ask(MY_ORDERS, {}, jwt);
    const feed = node.watch(`subscription { purchaseAccess(saleId: "${sale.id}") { expiresAt } }`, {}, jwt);
    await expect.poll(() => feed.errors?.code).toBe(4403);
    expect(Date.parse(feed.last().expiresAt) - 2000).toBeLessThanOrEqual(exp * 1000);
    expect(errorOf(await node.send(MY_ORDERS, {}, jwt)).code).toBe('UNAUTHENTICATED');
  });
});

describe('every root field', () => {
  it('admits exactly those whom its description names', async () => {
    const typeRef = 'kind name ofType { kind name }';
    const root = `{ fields { name description args { name defaultValue type { ${typeRef} } } type { ${typeRef} } } }`;
    const { __schema } = await shop.node.ask(
      `{ __schema { query: queryType ${root} mutation: mutationType ${root} subscription: subscriptionType ${root} } }`,
    );
    const samples = {
      ID: '"1"',
      String: '"a"',
      Int: '1',
      Boolean: 'true',
      AddressInput: '{ name: "", line1: "", city: "", country: "" }',
      PaymentInput: '{ orderId: "1", reference: "a", currency: "a", amount: 1 }',
      WalletChangeInput: '{ buyerId: "1", currency: "a", amount: 1, idempotencyKey: "a" }',
      ProductInput: '{ name: "a" }',
      ProductChanges: '{}',
      SaleChanges: '{}',
      SaleInput:
        '{ title: "a", startsAt: "2030-01-01T00:00:00Z", endsAt: "2030-01-01T00:00:00Z", currency: "a", items: [] }',
      PurchaseInput: '{ saleId: "1", token: "", lines: [], idempotencyKey: "a" }',
    };
    const bearers = { Public: undefined, Buyer: (await newBuyer()).jwt, Admin: ADMIN_TOKEN };
    for (const [kind, { fields }] of Object.entries(__schema)) {
      for (const { name, description, args, type } of fields) {
        const given = args
          .filter((arg) => arg.type.kind === 'NON_NULL' && !arg.defaultValue)
          .map((arg) => `${arg.name}: ${samples[arg.type.ofType.name]}`);
        const query = `${kind} { ${name}${given.length ? `(${given})` : ''} ${type.ofType?.kind === 'SCALAR' ? '' : '{ __typename }'} }`;
        for (const [role, bearer] of Object.entries(bearers)) {
          const feed = kind === 'subscription' && shop.node.watch(query, {}, bearer);
          if (feed) await expect.poll(() => feed.errors).toBeDefined();
          const code = (feed || (await shop.node.send(query, {}, bearer))).errors?.[0].extensions.code;
          const isAdmitted = new RegExp(`(^|\\. )(Public|${role})[.:,]`).test(description);
          const denial = role === 'Public' ? 'UNAUTHENTICATED' : 'FORBIDDEN';
          expect(
            isAdmitted ? [undefined, 'NOT_FOUND', 'BAD_USER_INPUT'] : [denial],
            `${role}: ${query}`,
          ).toContain(code);
        }
      }
    }
  });
});

describe('the rate limit', () => {
  it('lets exactly 5 of 200 simultaneous calls through two nodes, per buyer and field', async () => {
    const nodes = await times(2, () => shop.addNode({ env: { FLASHGATE_RATE_LIMIT: '5' } }));
    const sale = await shop.createSale({ stock: 100, limitPerBuyer: 100 });
    const [buyer, neighbour] = await times(2, () => nodes[0].enter(sale));
    const results = await times(200, (index) =>
      nodes[index % 2].purchase(buyer, { idempotencyKey: `key-${index}` }),
    );
    expect(countBy(results.map(outcomeOf))).toEqual({ ORDER: 5, RATE_LIMITED: 195 });
    const { retryAfterMs } = results.find((result) => result.code);
    expect(outcomeOf(await nodes[0].purchase(neighbour))).toBe('ORDER');
    await nodes[0].ask(MY_ORDERS, {}, buyer.jwt);

    expect(retryAfterMs).toBeGreaterThan(1000);
    await shop.reach(Date.now() + retryAfterMs + 10);
    expect(outcomeOf(await nodes[1].purchase(buyer))).toBe('ORDER');
  });

  it('counts aliases, is an error where there is no Refusal, and spares the admin', async () => {
    const aliased = `{ ${Array.from({ length: 31 }, (_, n) => `o${n}: order(id: "${crypto.randomUUID()}") { id }`).join(' ')} }`;
    const reply = await shop.node.send(aliased, {}, (await newBuyer()).jwt);
    expect(errorOf(reply)).toMatchObject({ code: 'RATE_LIMITED', retryAfterMs: expect.any(Number) });
    await shop.node.admin(aliased);
  });

  it('counts a call once when ioredis sends it twice', async () => {
    const node = await shop.addNode({ proxied: true, env: { FLASHGATE_RATE_LIMIT: '2' } });
    const { jwt } = await newBuyer();
    const lost = node.redis.loseReply('{rate}');
    await node.ask(MY_ORDERS, {}, jwt);
    await lost;
    await node.ask(MY_ORDERS, {}, jwt);
    expect(errorOf(await node.send(MY_ORDERS, {}, jwt)).code).toBe('RATE_LIMITED');
  });
});
