import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { describe, expect, it, onTestFinished } from 'vitest';
import { ADMIN_TOKEN, errorOf, JWT_SECRET, newBuyer, nodeApi, openSocket } from '../support/api.ts';
import { launch } from '../support/command.ts';
import { changeWallet, heldOrder, onOrder } from '../support/money.ts';
import { useShop } from '../support/shop.ts';

const shop = useShop();

const MY_ORDERS = '{ myOrders { nodes { id } } }';
const SKEW = 30;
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
    ['expired', () => sign({ sub: 'a', exp: inSeconds(-SKEW - 5) })],
    ['not yet valid', () => sign({ sub: 'a', nbf: inSeconds(SKEW + 20), exp: inSeconds(600) })],
    ['with a space after sub', () => sign({ sub: 'a ', exp: inSeconds(60) })],
    ['with a number in sub that has lost digits', () => sign({ sub: 2 ** 60, exp: inSeconds(60) })],
    ['without exp', () => sign({ sub: 'a' })],
    ['without sub', () => sign({ exp: inSeconds(60) })],
    ['with a NUL in sub', () => sign({ sub: 'a\0', exp: inSeconds(60) })],
    ['with a huge sub', () => sign({ sub: 'a'.repeat(3000), exp: inSeconds(60) })],
  ])('is UNAUTHENTICATED when %s, and public fields still work', async (_name, make) => {
    const jwt = await make();
    expect(errorOf(await shop.node.send(MY_ORDERS, {}, jwt)).code).toBe('UNAUTHENTICATED');
    expect(await shop.node.ask('{ sale(id: "1") { id } }', {}, jwt)).toEqual({ sale: null });
  });

  it('is good from a signer whose clock is a little off, over HTTP, from the cache and on a socket', async () => {
    const sale = await shop.createSale();
    for (const times of [{ nbf: inSeconds(5), exp: inSeconds(60) }, { exp: inSeconds(-5) }]) {
      const jwt = await sign({ sub: 'skewed', ...times });
      for (const _round of ['verified', 'cached']) await shop.node.ask(MY_ORDERS, {}, jwt);
      const feed = shop.node.watch(
        `subscription { purchaseAccess(saleId: "${sale.id}") { state } }`,
        {},
        jwt,
      );
      await expect.poll(() => feed.events).toEqual([{ state: 'GRANTED' }]);
    }
  });

  it('names the same buyer with a number in sub as with its digits', async () => {
    const jwt = await sign({ sub: 712_345, exp: inSeconds(60) });
    expect(await shop.node.ask('{ myWallet(currency: "USD") { buyerId } }', {}, jwt)).toEqual({
      myWallet: { buyerId: '712345' },
    });
  });

  it('stops working when it expires, though it was cached, and its socket gets no more tokens', async () => {
    const node = await shop.addNode({ env: { FLASHGATE_TOKEN_SECONDS: '2' } });
    const sale = await shop.createSale();
    const exp = inSeconds(2 - SKEW);
    const jwt = await sign({ sub: 'brief', exp });
    await node.ask(MY_ORDERS, {}, jwt);
    const feed = node.watch(`subscription { purchaseAccess(saleId: "${sale.id}") { expiresAt } }`, {}, jwt);
    await expect.poll(() => feed.errors?.code).toBe(4403);
    expect(Date.parse(feed.last().expiresAt) - 2000).toBeLessThanOrEqual((exp + SKEW) * 1000);
    expect(errorOf(await node.send(MY_ORDERS, {}, jwt)).code).toBe('UNAUTHENTICATED');
  });
});

describe('JWKS', () => {
  async function startIssuer() {
    const issuer = { keys: [], isDown: false };
    const server = createServer((_request, response) =>
      issuer.isDown ? response.destroy() : response.end(JSON.stringify({ keys: issuer.keys })),
    ).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    issuer.url = `http://127.0.0.1:${server.address().port}/jwks.json`;
    issuer.newKey = async (alg, isPublished = true) => {
      const [kid, { publicKey, privateKey }] = [crypto.randomUUID(), await generateKeyPair(alg)];
      if (isPublished) issuer.keys.push({ ...(await exportJWK(publicKey)), kid });
      return (claims) =>
        new SignJWT({
          sub: crypto.randomUUID(),
          exp: inSeconds(60),
          iss: 'shop',
          aud: 'flashgate',
          ...claims,
        })
          .setProtectedHeader({ alg, kid })
          .sign(privateKey);
    };
    return issuer;
  }

  const settingsFor = (issuer, audience = 'flashgate') => ({
    FLASHGATE_JWT_SECRET: '',
    FLASHGATE_JWKS_URL: issuer.url,
    FLASHGATE_JWT_ISSUER: 'shop',
    FLASHGATE_JWT_AUDIENCE: audience,
  });
  const codeOn = (node) => async (jwt) =>
    (await node.send(MY_ORDERS, {}, await jwt)).errors?.[0].extensions.code ?? 'OK';

  it.each(['FLASHGATE_JWT_ISSUER', 'FLASHGATE_JWT_AUDIENCE'])(
    'needs %s, for a node and for doctor',
    async (name) => {
      const env = { ...settingsFor(await startIssuer()), [name]: '' };
      const message = `${name} must be set with FLASHGATE_JWKS_URL`;
      await expect(shop.addNode({ env })).rejects.toThrow(message);
      const doctor = launch([process.execPath, 'dist/src/cli/main.js', 'doctor'], env);
      expect([await doctor.exited, doctor.output]).toEqual([1, expect.stringContaining(message)]);
    },
  );

  it('takes the usual algorithms', async () => {
    const issuer = await startIssuer();
    const algorithms = 'RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512 EdDSA Ed25519'.split(' ');
    const signers = await Promise.all(algorithms.map((alg) => issuer.newKey(alg)));
    const codeFor = codeOn(await shop.addNode({ env: settingsFor(issuer) }));
    expect(await Promise.all(signers.map((signer) => codeFor(signer())))).toEqual(algorithms.map(() => 'OK'));
  });

  it('matches client_id or azp only where there is no aud', async () => {
    const issuer = await startIssuer();
    const signer = await issuer.newKey('ES256');
    const codeFor = codeOn(await shop.addNode({ env: settingsFor(issuer, 'app, https://shop.example') }));
    for (const [claims, code] of [
      [{ aud: ['other', 'app'] }, 'OK'],
      [{ client_id: 'app' }, 'OK'],
      [{ azp: 'https://shop.example' }, 'OK'],
      [{ client_id: 'other' }, 'UNAUTHENTICATED'],
      [{ azp: 'https://blog.shop.example' }, 'UNAUTHENTICATED'],
      [{ client_id: 'other', azp: 'app' }, 'UNAUTHENTICATED'],
      [{ aud: 'other', client_id: 'app', azp: 'app' }, 'UNAUTHENTICATED'],
      [{ aud: [], azp: 'app' }, 'UNAUTHENTICATED'],
    ])
      expect([claims, await codeFor(signer({ aud: undefined, ...claims }))]).toEqual([claims, code]);
  });

  it('checks issuer, audience and algorithm, follows a rotation, and outlasts the issuer', async () => {
    const issuer = await startIssuer();
    const old = await issuer.newKey('RS256');
    const codeFor = codeOn(await shop.addNode({ env: settingsFor(issuer) }));
    const keyAsSecret = sign(
      { sub: 'a', exp: inSeconds(60), iss: 'shop', aud: 'flashgate' },
      JSON.stringify(issuer.keys[0]),
    );
    expect(await codeFor(old())).toBe('OK');
    for (const jwt of [
      old({ iss: 'other' }),
      old({ aud: 'other' }),
      old({ aud: undefined }),
      new UnsecuredJWT({ sub: 'a', exp: inSeconds(60), iss: 'shop', aud: 'flashgate' }).encode(),
      keyAsSecret,
    ])
      expect(await codeFor(jwt)).toBe('UNAUTHENTICATED');

    issuer.keys.length = 0;
    const next = await issuer.newKey('ES256');
    await expect.poll(() => codeFor(next())).toBe('OK');
    expect(await codeFor(old())).toBe('UNAUTHENTICATED');

    issuer.isDown = true;
    const unknown = await issuer.newKey('EdDSA', false);
    await expect.poll(() => codeFor(unknown())).toBe('UNAVAILABLE');
    expect(await codeFor(next())).toBe('OK');
  });
});

describe('a key', () => {
  it('is stored hashed, is named in the log, sees no drafts without SALES, and is revoked on every node', async () => {
    const { secret } = (
      await shop.node.admin('mutation { createApiKey(name: "warehouse", scopes: [ORDERS]) { secret } }')
    ).createApiKey;
    expect(JSON.stringify(await shop.sql('SELECT * FROM api_keys'))).not.toContain(secret.slice(4));
    expect((await shop.node.admin('{ apiKeys { name secret } }')).apiKeys).toContainEqual({
      name: 'warehouse',
      secret: null,
    });
    const env = {
      DATABASE_URL: shop.databaseUrl,
      REDIS_URL: shop.redisUrl,
      FLASHGATE_ADMIN_TOKEN: ADMIN_TOKEN,
      FLASHGATE_JWT_SECRET: JWT_SECRET,
    };
    const server = launch([process.execPath, 'dist/src/cli/main.js', 'serve'], env);
    await expect.poll(() => server.output).toContain('listening');
    const node = nodeApi(/listening on (\S+)/.exec(server.output)[1]);

    const { order } = await heldOrder(shop);
    await node.ask(onOrder('cancelOrder'), order, secret);
    const credit = { input: { buyerId: 'a', currency: 'USD', amount: 1, idempotencyKey: 'k' } };
    expect(errorOf(await node.send(changeWallet('credit'), credit, secret)).code).toBe('FORBIDDEN');
    expect(
      await node.ask(
        `{ sale(id: "${(await shop.createSale({ published: false })).id}") { id } }`,
        {},
        secret,
      ),
    ).toEqual({ sale: null });
    const logged = () =>
      server.output
        .split('\n')
        .filter((line) => line.includes('Admin action'))
        .map((line) => JSON.parse(line));
    await expect.poll(logged).toMatchObject([
      { key: 'warehouse', action: 'cancelOrder', subject: { orderId: order.id }, outcome: 'OK' },
      { key: 'warehouse', action: 'creditWallet', outcome: 'FORBIDDEN' },
    ]);
    expect(server.output).not.toContain(secret);

    await shop.node.admin('mutation { revokeApiKey(name: "warehouse") { revokedAt } }');
    await shop.reach(Date.now() + 1000);
    expect(errorOf(await node.send('{ orders { nextCursor } }', {}, secret)).code).toBe('UNAUTHENTICATED');
  });
});

describe('a list of allowed origins', () => {
  it('applies to CORS and to sockets', async () => {
    const node = await shop.addNode({ env: { FLASHGATE_ALLOWED_ORIGINS: 'https://shop.example' } });
    const allowed = async (origin) =>
      (await node.post({ query: '{ sale(id: "1") { id } }' }, undefined, { origin })).headers.get(
        'access-control-allow-origin',
      );
    expect([await allowed('https://shop.example'), await allowed('https://other.example')]).toEqual([
      'https://shop.example',
      null,
    ]);
    const statuses = [{ origin: 'https://shop.example' }, { origin: 'https://other.example' }, {}].map(
      async (headers) => (await openSocket(node, headers)).status,
    );
    expect(await Promise.all(statuses)).toEqual([101, 403, 101]);
  });
});

describe('every root field', () => {
  it('admits exactly those whom its description names', async () => {
    const typeRef = 'kind name ofType { kind name }';
    const root = `{ fields { name description args { name defaultValue type { ${typeRef} } } type { ${typeRef} } } }`;
    const { __schema } = await shop.node.ask(
      `{ __schema { queryType ${root} mutationType ${root} subscriptionType ${root} } }`,
    );
    const samples = {
      ID: '"1"',
      String: '"a"',
      Int: '100',
      ClusterKind: 'BUYER',
      Boolean: 'true',
      AddressInput: '{ name: "", line1: "", city: "", country: "" }',
      PaymentInput: '{ orderId: "1", reference: "a", currency: "a", amount: 1 }',
      WalletChangeInput: '{ buyerId: "1", currency: "a", amount: 1, idempotencyKey: "a" }',
      ProductInput: '{ name: "a" }',
      ProductChanges: '{}',
      SaleChanges: '{}',
      SaleInput:
        '{ title: "a", startsAt: "2030-01-01T00:00:00Z", endsAt: "2030-01-01T00:00:00Z", currency: "a", items: [] }',
      JoinLineInput: '{ saleId: "1", lines: [] }',
      PurchaseInput: '{ saleId: "1", token: "", lines: [], idempotencyKey: "a" }',
    };
    const bearers = { Public: undefined, Buyer: (await newBuyer()).jwt, Admin: ADMIN_TOKEN };
    for (const scope of ['METRICS', 'ORDERS', 'PAYMENTS', 'WALLETS', 'SALES']) {
      bearers[scope] = (
        await shop.node.admin(`mutation { createApiKey(name: "${scope}", scopes: [${scope}]) { secret } }`)
      ).createApiKey.secret;
    }
    for (const [root, { fields }] of Object.entries(__schema)) {
      const kind = root.replace('Type', '');
      for (const { name, description, args, type } of fields) {
        const given = args
          .filter((arg) => arg.type.kind === 'NON_NULL' && !arg.defaultValue)
          .map((arg) => `${arg.name}: ${samples[arg.type.ofType.name] ?? '[]'}`);
        const query = `${kind} { ${name}${given.length ? `(${given})` : ''} ${type.ofType?.kind === 'SCALAR' ? '' : '{ __typename }'} }`;
        for (const [role, bearer] of Object.entries(bearers)) {
          const feed = kind === 'subscription' && shop.node.watch(query, {}, bearer);
          if (feed) await expect.poll(() => feed.errors).toBeDefined();
          const code = (feed || (await shop.node.send(query, {}, bearer))).errors?.[0].extensions.code;
          const isAdmitted = new RegExp(`(^|\\. )(Public|${role})[.:,]|Key scope: .*${role}`).test(
            description,
          );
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
