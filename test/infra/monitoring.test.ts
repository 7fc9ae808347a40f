import { describe, expect, it, onTestFinished } from 'vitest';
import { startPostgres } from '../../dist/load/stores/postgres-server.js';
import { RedisFarm } from '../../dist/load/stores/redis-farm.js';
import { startInSteps } from '../../dist/src/infra/lifetime.js';
import { ACCESS, ADMIN_TOKEN, JWT_SECRET, PURCHASE, times } from '../support/api.ts';
import { launch } from '../support/command.ts';
import { metricsOf, scrape } from '../support/metrics.ts';
import { useShop } from '../support/shop.ts';

const shop = useShop();

const keyWith = async (scope) =>
  (await shop.node.admin(`mutation { createApiKey(name: "${scope}", scopes: [${scope}]) { secret } }`))
    .createApiKey.secret;

describe('/metrics', () => {
  it('needs the admin token, or a key with the scope METRICS', async () => {
    const { jwt } = await shop.node.enter(await shop.createSale());
    const bearers = [null, 'junk', jwt, await keyWith('ORDERS'), await keyWith('METRICS'), ADMIN_TOKEN];
    const statuses = await Promise.all(
      bearers.map(async (bearer) => (await scrape(shop.node, bearer)).status),
    );
    expect(statuses).toEqual([401, 401, 403, 403, 200, 200]);
  });

  it('still answers, and says which store is down', async () => {
    const node = await shop.addNode({ proxied: true });
    expect(await metricsOf(node)).toMatchObject({ postgres_up: 1, redis_up: 1 });
    node.redis.down();
    expect(await metricsOf(node)).toMatchObject({ postgres_up: 1, redis_up: 0 });
    node.postgres.down();
    expect(await metricsOf(node)).toMatchObject({ postgres_up: 0, redis_up: 0 });
  });
});

describe('activity', () => {
  it("sums a sale's buyers and outcomes over nodes, and keeps nothing for a made-up sale", async () => {
    const nodes = [shop.node, await shop.addNode()];
    const sale = await shop.createSale({ stock: 2 });
    const buyers = await times(5, () => shop.node.enter(sale));
    const madeUp = crypto.randomUUID();
    await shop.node.send(PURCHASE, { input: { ...buyers[0].input, saleId: madeUp } }, buyers[0].jwt);
    await times(5, (n) => nodes[n % 2].purchase(buyers[n]));
    const feeds = buyers.map(({ jwt }, n) =>
      nodes[n % 2].watch(`subscription ${ACCESS}`, { id: sale.id }, jwt),
    );
    const activity = async () =>
      (
        await shop.node.admin(
          `{ activity(saleId: "${sale.id}") { buyersOnline orders refusals { code count } } }`,
        )
      ).activity;
    await expect
      .poll(activity)
      .toEqual({ buyersOnline: 5, orders: 2, refusals: [{ code: 'ALL_HELD', count: 3 }] });
    for (const feed of feeds) feed.stop();
    await expect.poll(async () => (await activity()).buyersOnline).toBe(0);
    expect((await shop.redisKeys()).filter((key) => key.includes(`{${madeUp}}`))).toEqual([]);
  });
});

describe('the log', () => {
  it('is JSON with the id of each request, and holds no secret even at debug and through outages', async () => {
    const node = await shop.addNode({
      ownProcess: true,
      proxied: true,
      log: 'pipe',
      env: { FLASHGATE_LOG_LEVEL: 'debug' },
    });
    let text = '';
    node.process.stderr.on('data', (chunk) => (text += chunk));
    const lines = () =>
      text
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line));
    const buyer = await node.enter(await shop.createSale());
    const purchase = (headers) =>
      node.post({ query: PURCHASE, variables: { input: buyer.input } }, buyer.jwt, headers);

    const made = (await purchase({ 'x-request-id': 'not "an" id' })).headers.get('x-request-id');
    expect((await purchase({ 'x-request-id': 'from-the-proxy' })).headers.get('x-request-id')).toBe(
      'from-the-proxy',
    );
    const { secret } = (
      await node.admin('mutation { createApiKey(name: "logged", scopes: [SALES]) { secret } }')
    ).createApiKey;
    await shop.sql('ALTER TABLE default_addresses RENAME TO gone');
    const failure = await node.post(
      {
        query:
          'mutation { setDefaultAddress(address: { name: "Private Name", line1: "1", city: "a", country: "CN" }) { city } }',
      },
      buyer.jwt,
    );
    await shop.sql('ALTER TABLE gone RENAME TO default_addresses');
    node.redis.down();
    node.postgres.down();
    await purchase();

    await expect.poll(lines).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ requestId: made, field: 'purchase', outcome: 'OK' }),
        expect.objectContaining({ requestId: 'from-the-proxy', field: 'purchase' }),
        expect.objectContaining({
          requestId: failure.headers.get('x-request-id'),
          msg: 'A request failed',
        }),
        expect.objectContaining({ field: 'purchase', outcome: 'UNAVAILABLE' }),
      ]),
    );
    expect(made).toMatch(/^\w+-\d+$/);
    const passwords = [shop.databaseUrl, shop.redisUrl].map((url) => new URL(url).password).filter(Boolean);
    for (const hidden of [
      ADMIN_TOKEN,
      JWT_SECRET,
      secret,
      buyer.jwt,
      buyer.input.token,
      'Private Name',
      ...passwords,
    ])
      expect(text).not.toContain(hidden);
  });
});

describe('flashgate doctor', () => {
  async function doctor(env, nodeArgs = []) {
    const command = launch([process.execPath, ...nodeArgs, 'dist/src/cli/main.js', 'doctor'], {
      FLASHGATE_ADMIN_TOKEN: ADMIN_TOKEN,
      FLASHGATE_JWT_SECRET: JWT_SECRET,
      FLASHGATE_MAX_SOCKETS: '1',
      ...env,
    });
    const code = await command.exited;
    return {
      code,
      output: command.output,
      of: (verdict) =>
        command.output
          .split('\n')
          .filter((line) => line.startsWith(verdict))
          .join('\n'),
    };
  }

  it('passes sound stores, with a warning that there is no standby', async () => {
    const { code, of } = await doctor({ DATABASE_URL: shop.databaseUrl, REDIS_URL: shop.redisUrl });
    expect([code, of('fail')]).toEqual([0, '']);
    expect(of('warn')).toContain('No standby confirms commits');
    expect(of('warn')).not.toMatch(/clock|files|eviction/);
  });

  it('names each risk', async () => {
    const { postgres, farm, stop } = await startInSteps(async (onStop) => ({
      postgres: await startPostgres(onStop, [
        'fsync=off',
        'synchronous_standby_names=absent',
        'max_connections=6',
      ]),
      farm: await RedisFarm.start('standalone', onStop),
    }));
    onTestFinished(stop);
    await farm.primaries[0].call('CONFIG', 'SET', 'maxmemory-policy', 'allkeys-lru');
    const env = { DATABASE_URL: postgres.url, REDIS_URL: farm.url, FLASHGATE_MAX_SOCKETS: '10000000' };
    const slowClock = 'data:text/javascript,const now = Date.now; Date.now = () => now() - 30000';
    const { code, of } = await doctor(env, ['--import', slowClock]);
    expect(code).toBe(1);
    expect(of('fail')).toMatch(/fsync is off[\s\S]*Standbys that confirm commits: 0/);
    expect(of('warn')).toMatch(
      /ulimit -n[\s\S]*max_connections is 6[\s\S]*clock is -(29|30)\d{3} ms[\s\S]*allkeys-lru/,
    );

    await farm.primaries[0].call('CONFIG', 'SET', 'maxmemory', 1);
    expect((await doctor(env)).of('fail')).toContain('While it is full');
    expect(
      await metricsOf(await shop.addNode({ env: { REDIS_URL: farm.url, FLASHGATE_LOG_LEVEL: 'silent' } })),
    ).toMatchObject({ redis_up: 0 });

    await postgres.crash();
    await farm.primaries[0].kill();
    const down = await doctor(env);
    expect(down.of('fail')).toMatch(/DATABASE_URL.*ECONNREFUSED.*\n.*REDIS_URL.*ECONNREFUSED/);
    expect(down.output).not.toContain(new URL(farm.url).password);
  });
});
