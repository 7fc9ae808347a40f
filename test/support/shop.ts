import { randomUUID } from 'node:crypto';
import { afterAll, afterEach, beforeAll, expect, inject } from 'vitest';
import { StoreProxy } from '../../dist/load/stores/proxy.js';
import { compareOrders } from '../../dist/load/support/compare-orders.js';
import { queryOnce, startNode, throwawayDatabase } from '../../dist/load/support/nodes.js';
import { startApp } from '../../dist/src/app.js';
import { readConfig } from '../../dist/src/infra/config.js';
import { connectRedis, primariesOf } from '../../dist/src/infra/redis/redis.js';
import { ADMIN_TOKEN, closeSockets, JWT_SECRET, nodeApi } from './api.ts';
import { moneyApi } from './money.ts';

/** Sentinels and clusters tell a node where to connect, and TLS hides what it says. */
export const canProxyRedis = inject('stores').redisUrl.startsWith('redis://');

/**
 * One deployment for a test file: a database of its own, `shop.node` for the whole file, and further
 * nodes that last for one test.
 */
export function useShop(settings = {}) {
  const fileUndos = [];
  const testUndos = [];
  const undoAll = async (undos) => {
    while (undos.length > 0) await undos.pop()();
  };

  async function start(undos, { env, proxied, ownProcess, nodeArgs, log, databaseUrl = shop.databaseUrl }) {
    const postgres = proxied && (await StoreProxy.start(databaseUrl)).forgetSent();
    const redis = proxied && canProxyRedis && (await StoreProxy.start(shop.redisUrl)).forgetSent();
    const variables = {
      DATABASE_URL: proxied ? postgres.url : databaseUrl,
      REDIS_URL: redis ? redis.url : shop.redisUrl,
      FLASHGATE_ADMIN_TOKEN: ADMIN_TOKEN,
      FLASHGATE_JWT_SECRET: JWT_SECRET,
      FLASHGATE_LOG_LEVEL: 'error',
      // A node may share its event loop with a test's clients, and its cores with other tests.
      FLASHGATE_MAX_LOOP_DELAY_MS: '60000',
      PORT: '0',
      ...settings,
      ...env,
    };
    const urls = { databaseUrl: variables.DATABASE_URL, redisUrl: variables.REDIS_URL };
    const server = ownProcess
      ? await startNode(variables, nodeArgs, log)
      : await startApp(readConfig(variables), urls);
    undos.push(() => (ownProcess ? server.kill('SIGKILL') : server.stop()));
    for (const proxy of [postgres, redis]) if (proxy) undos.push(() => proxy.close());
    const api = nodeApi(server.url ?? `${server.origin}/graphql`);
    return { ...server, ...api, money: moneyApi(api), postgres, redis };
  }

  const shop = {
    addNode: (options = {}) => start(testUndos, options),
    sql: (text, values) => queryOnce(shop.databaseUrl, text, values),
    orderIds: async (sale) =>
      (await shop.sql('SELECT id FROM orders WHERE sale_id = $1 ORDER BY seq', [sale.id])).map(
        (row) => row.id,
      ),
    /** What the audit finds, and how the stored orders differ from those that buyers were told of. */
    check: async (sale, acknowledgedIds) => [
      ...(await shop.money.problems(sale)),
      ...(await compareOrders(shop.databaseUrl, sale.id, acknowledgedIds)),
    ],
    redisKeys: async () =>
      (
        await Promise.all(primariesOf(shop.redis).map((primary) => primary.keys(`${shop.keyPrefix}*`)))
      ).flat(),

    /** Only this deployment's keys, since the server may be shared. */
    async emptyRedis() {
      await Promise.all((await shop.redisKeys()).map((key) => shop.redis.del(key)));
    },

    /** A sale that is open, with no challenge, unless `input` says otherwise. `stock` may list several items. */
    async saleInput({ stock = 10, price = 500, ...input } = {}) {
      const { createProduct } = await shop.node.admin(
        'mutation { createProduct(input: { name: "Shoe" }) { id } }',
      );
      return {
        title: 'Drop',
        startsAt: inMs(-1000),
        endsAt: inMs(3_600_000),
        currency: 'USD',
        challenge: 'NONE',
        minAnswerMs: 0,
        answerSpreadMs: 0,
        items: [stock]
          .flat()
          .map((units, index) => ({ productId: createProduct.id, sku: `SKU-${index}`, price, stock: units })),
        ...input,
      };
    },

    async createSale(input) {
      const { createSale } = await shop.node.admin(CREATE_SALE, { input: await shop.saleInput(input) });
      return createSale;
    },

    async updateSale(sale, input, node = shop.node) {
      return (await node.admin(UPDATE_SALE, { id: sale.id, input })).updateSale;
    },

    /** `pauseSale`, `resumeSale` or `endSale`. */
    async steer(mutation, sale) {
      return (
        await shop.node.admin(`mutation ($id: ID!) { ${mutation}(saleId: $id) { phase } }`, { id: sale.id })
      )[mutation].phase;
    },

    async adjustStock(item, units, node = shop.node, key = randomUUID()) {
      return (await node.admin(ADJUST_STOCK, { id: item.id, units, key })).adjustStock;
    },

    async remaining(sale) {
      const data = await shop.node.admin('query ($id: ID!) { sale(id: $id) { items { remaining } } }', {
        id: sale.id,
      });
      return data.sale.items.map((item) => item.remaining);
    },

    /** Waits until Postgres's clock has passed the instant. */
    async reach(instant) {
      const hasPassed = async () =>
        (await shop.sql('SELECT clock_timestamp() > $1 AS yes', [new Date(instant)]))[0].yes;
      await expect.poll(hasPassed).toBe(true);
    },
  };

  beforeAll(async () => {
    const stores = inject('stores');
    shop.databaseUrl = await throwawayDatabase(stores.databaseUrl, (undo) => fileUndos.push(undo));
    shop.redisUrl = stores.redisUrl;
    shop.redis = await connectRedis(stores.redisUrl, '');
    fileUndos.push(() => shop.redis.disconnect());
    shop.node = await start(fileUndos, {});
    shop.money = shop.node.money;
    const [{ id }] = await shop.sql('SELECT id FROM deployment');
    shop.keyPrefix = `flashgate:${id.slice(0, 8)}:`;
  });
  afterEach(async () => {
    await closeSockets();
    await undoAll(testUndos);
  });
  afterAll(() => undoAll(fileUndos));
  return shop;
}

export const inMs = (ms) => new Date(Date.now() + ms).toISOString();

const SALE =
  'id title phase startsAt endsAt currency limitPerBuyer items { id sku label price stock product { id } }';
export const CREATE_SALE = `mutation ($input: SaleInput!, $key: String) { createSale(input: $input, idempotencyKey: $key) { ${SALE} } }`;
export const UPDATE_SALE = `mutation ($id: ID!, $input: SaleChanges!) { updateSale(saleId: $id, input: $input) { ${SALE} } }`;
export const ADJUST_STOCK =
  'mutation ($id: ID!, $units: Int!, $key: String!) { adjustStock(itemId: $id, units: $units, idempotencyKey: $key) { stock remaining } }';
