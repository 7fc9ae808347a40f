import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startPgBouncer } from '../../dist/load/stores/postgres-server.js';
import { RedisFarm } from '../../dist/load/stores/redis-farm.js';
import { RedisProcess } from '../../dist/load/stores/redis-process.js';
import { onPath } from '../../dist/load/support/nginx.js';
import { queryOnce } from '../../dist/load/support/nodes.js';
import { freePort } from '../../dist/src/cli/embedded/server-process.js';
import { readStoreConfig } from '../../dist/src/infra/config.js';
import { connectDatabase } from '../../dist/src/infra/postgres/database.js';
import { connectRedis } from '../../dist/src/infra/redis/redis.js';
import { parseRedisUrl } from '../../dist/src/infra/redis/redis-url.js';
import { countBy, newBuyer, outcomeOf, times } from '../support/api.ts';
import { metricsOf, scrape } from '../support/metrics.ts';
import { scratchFolder } from '../support/scratch.ts';
import { useShop } from '../support/shop.ts';

// The file's own node may be on another Redis than a test's, and so must relay nothing.
const shop = useShop({ FLASHGATE_ROLE: 'api' });

/** Two nodes sell 10 units to 20 buyers with wallets. */
async function sellOut(nodes) {
  const sale = await shop.createSale({ stock: 10, checkout: 'PAY_FROM_WALLET' });
  const buyers = await times(20, () => nodes[0].enter(sale));
  await times(20, (n) => nodes[n % 2].money.credit(buyers[n], 600));
  const results = await times(20, (n) => nodes[n % 2].purchase(buyers[n]));
  expect(countBy(results.map(outcomeOf))).toEqual({ ORDER: 10, SOLD_OUT: 10 });
  expect(await nodes[1].money.problems(sale)).toEqual([]);
  return { sale, order: results.find(({ id }) => id), buyer: buyers[results.findIndex(({ id }) => id)] };
}

describe('REDIS_URL', () => {
  it('names a server, sentinels or a cluster', () => {
    expect(parseRedisUrl('rediss://me:p%40ss@[::1]/3')).toEqual({
      mode: 'standalone',
      hosts: [{ host: '::1', port: 6379 }],
      usesTls: true,
      username: 'me',
      password: 'p@ss',
      path: '3',
    });
    expect(parseRedisUrl('redis+sentinel://a,b:1/main?sentinelPassword=s')).toMatchObject({
      hosts: [
        { host: 'a', port: 26_379 },
        { host: 'b', port: 1 },
      ],
      path: 'main',
      sentinelPassword: 's',
    });
    for (const url of [
      'redis://a,b',
      'redis://a/name',
      'redis+sentinel://a',
      'redis+cluster://a/0',
      'redis+cluster://a,',
      'redis://:%@a',
      'a:6379',
    ])
      expect(() => readStoreConfig({ REDIS_URL: url }), url).toThrow(/^REDIS_URL must look like/);
  });
});

it('refuses a plain REDIS_URL that names a sentinel, a node of a cluster, or a database that is not there', async () => {
  const settings = { folder: scratchFolder(), password: 'password' };
  const refusalOf = async (more, path = '') => {
    const { port } = await RedisProcess.start({ ...settings, lines: [], ...more }, onTestFinished);
    return connectRedis(`redis://:password@127.0.0.1:${port}${path}`, '').catch((error) => error.message);
  };
  expect(await refusalOf({ isSentinel: true })).toContain('redis+sentinel://');
  expect(await refusalOf({ lines: ['cluster-enabled yes', `cluster-port ${await freePort()}`] })).toContain(
    'redis+cluster://',
  );
  expect(await refusalOf({}, '/99')).toContain('out of range');
});

describe.each(['sentinel', 'cluster'])('Redis as %s, with TLS and passwords', (topology) => {
  it('sells, and sells and pushes news again after a failover that loses writes', {
    timeout: 120_000,
  }, async () => {
    const farm = await RedisFarm.start(topology, onTestFinished, true);
    const start = (env) =>
      shop.addNode({
        ownProcess: true,
        log: 'ignore',
        env: { REDIS_URL: farm.url, FLASHGATE_ROLE: 'all', ...env },
      });
    const trusting = { NODE_EXTRA_CA_CERTS: farm.certificate.certPath };
    const untrusting = expect(start()).rejects.toThrow('exited before it listened');
    const nodes = await times(2, () => start(trusting));
    await untrusting;
    const { sale, buyer, order } = await sellOut(nodes);
    const feed = nodes[0].watch(
      `subscription { orderUpdates(saleId: "${sale.id}") { status } }`,
      {},
      buyer.jwt,
    );
    await expect.poll(feed.last).toEqual({ status: 'PAID' });

    await farm.failOver(farm.shards[0], 0);
    for (const node of nodes)
      await expect.poll(async () => outcomeOf(await node.purchase(buyer)), { timeout: 10_000 }).toBe('ORDER');
    await sellOut(nodes);
    await nodes[1].money.refund(order);
    await expect.poll(feed.last).toEqual({ status: 'REFUNDED' });
  });
});

it("spreads exact rate limits over a cluster's primaries, and counts a refused call against nobody", async () => {
  const farm = await RedisFarm.start('cluster', onTestFinished);
  const env = {
    REDIS_URL: farm.url,
    FLASHGATE_TRUSTED_PROXIES: '127.0.0.1',
    FLASHGATE_RATE_LIMIT: '3',
    FLASHGATE_ADDRESS_RATE_LIMIT: '5',
  };
  const nodes = await times(2, () => shop.addNode({ env }));
  /** Sends all the calls at once, and counts those that pass. */
  const passed = async (buyers, address) => {
    const replies = await times(buyers.length, (n) =>
      nodes[n % 2].send(`{ o${n}: myOrders { nextCursor } }`, {}, buyers[n].jwt, {
        'x-forwarded-for': address(n),
      }),
    );
    return replies.filter(({ errors }) => !errors).length;
  };
  const [noisy, late, ...others] = await times(102, () => newBuyer());

  expect(await passed(Array(20).fill(noisy), () => '203.0.113.1')).toBe(3);
  expect(await passed(others, () => '203.0.113.1')).toBe(2);
  // A new node does not know that the address is full, so these calls reach the buyer's log.
  nodes.fill(await shop.addNode({ env }));
  expect(await passed([late, late], () => '203.0.113.1')).toBe(0);
  expect(await passed(Array(20).fill(late), (n) => `198.51.100.${n}`)).toBe(3);
  for (const primary of farm.primaries) expect(await primary.call('KEYS', '*:recent')).not.toHaveLength(0);
});

describe.runIf(onPath('pgbouncer'))('PgBouncer in transaction mode', () => {
  it('serves two nodes from three sessions', async () => {
    const DATABASE_URL = await startPgBouncer(shop.databaseUrl, 3, onTestFinished);
    const nodes = await times(2, () => shop.addNode({ env: { DATABASE_URL, FLASHGATE_ROLE: 'all' } }));
    const { order } = await sellOut(nodes);
    expect((await nodes[0].money.refund(order)).status).toBe('REFUNDED');
  });

  it("gives each statement and transaction its own pool's settings, and leaves none on the session", async () => {
    const url = await startPgBouncer(shop.databaseUrl, 1, onTestFinished);
    const [quick, slow] = [100, 5000].map((statementMs) =>
      connectDatabase(url, { connections: 1, statementMs, byIndexOnly: false }),
    );
    const limitOf = async (db) =>
      (await db.$queryRaw`SELECT current_setting('statement_timeout') AS ms`)[0].ms;
    expect([
      await limitOf(quick),
      await limitOf(slow),
      await quick.$transaction(limitOf),
      await slow.$transaction(limitOf),
    ]).toEqual(['100ms', '5s', '100ms', '5s']);
    await expect(quick.$executeRaw`SELECT pg_sleep(0.3)`).rejects.toThrow('statement timeout');
    await expect(slow.$transaction((tx) => tx.$executeRaw`SELECT 1 / 0`)).rejects.toThrow('division by zero');
    expect(await slow.$executeRaw`SELECT pg_sleep(0.3)`).toBe(1);
    expect(await queryOnce(url, 'SHOW statement_timeout')).toEqual([{ statement_timeout: '0' }]);
    await Promise.all([quick.$disconnect(), slow.$disconnect()]);
  });
});

describe('deploy/alerts.yml', () => {
  it('uses only metrics that exist, and has a runbook entry for each alert', async () => {
    await sellOut([shop.node, shop.node]);
    const rules = readFileSync('deploy/alerts.yml', 'utf8');
    const series = Object.keys(await metricsOf(shop.node)).map((name) => `flashgate_${name.split('{')[0]}`);
    expect(series).toEqual(expect.arrayContaining(rules.match(/flashgate_\w+/g)));
    for (const [, alert] of rules.matchAll(/alert: (\w+)/g))
      expect(readFileSync('docs/operations/runbook.md', 'utf8')).toContain(alert);
  });

  it.runIf(onPath('promtool'))("passes Prometheus's own checks, as does a scrape", async () => {
    expect(execFileSync('promtool', ['check', 'rules', 'deploy/alerts.yml'], { encoding: 'utf8' })).toContain(
      'SUCCESS',
    );
    execFileSync('promtool', ['check', 'metrics'], { input: await (await scrape(shop.node)).text() });
  });
});
