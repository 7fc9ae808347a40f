import { afterEach, beforeAll, beforeEach, expect, inject } from 'vitest';
import { ReplicatedPostgres } from '../../dist/load/stores/replicated-postgres.js';
import { queryOnce, startNode } from '../../dist/load/support/nodes.js';
import { createSampleSale } from '../../dist/src/cli/rehearsal/sample-sale.js';
import { startInSteps } from '../../dist/src/infra/lifetime.js';
import { ADMIN_TOKEN, closeSockets, JWT_SECRET, nodeApi, times } from './api.ts';
import { moneyApi } from './money.ts';
import { inMs } from './shop.ts';

export const PRICE = 12_900;

async function addNode(databaseUrl, onStop) {
  const server = await startNode({
    DATABASE_URL: databaseUrl,
    REDIS_URL: inject('stores').redisUrl,
    FLASHGATE_ADMIN_TOKEN: ADMIN_TOKEN,
    FLASHGATE_JWT_SECRET: JWT_SECRET,
    FLASHGATE_LOG_LEVEL: 'error',
    FLASHGATE_MAX_LOOP_DELAY_MS: '60000',
    FLASHGATE_RATE_LIMIT: '1000',
  });
  onStop(() => server.kill('SIGKILL'));
  const api = nodeApi(server.url);
  return { ...server, ...api, money: moneyApi(api) };
}

/** One deployment for a test file: `shop.postgres`, whose standby is in step as each test begins, and four `shop.nodes`. */
export function useReplicatedShop() {
  const shop = {
    sql: (text, values) => queryOnce(shop.postgres.url, text, values),

    /** An open sale of one item at `PRICE`, with no challenge. */
    createSale: ({ stock = 10, ...settings } = {}) =>
      createSampleSale(
        { url: shop.nodes[0].url, bearer: () => ADMIN_TOKEN },
        {
          units: stock,
          sizes: 1,
          settings: {
            startsAt: inMs(-1000),
            endsAt: inMs(3_600_000),
            challenge: 'NONE',
            minAnswerMs: 0,
            answerSpreadMs: 0,
            ...settings,
          },
        },
      ),
  };

  beforeAll(async () => {
    const { stop } = await startInSteps(async (onStop) => {
      shop.postgres = await ReplicatedPostgres.start(onStop);
      const { url } = await shop.postgres.addAddress();
      shop.nodes = await times(4, () => addNode(url, onStop));
      return {};
    });
    return stop;
  });
  beforeEach(async () => {
    await shop.postgres.ensureStandby();
    for (const node of shop.nodes) await expect.poll(() => readinessOf(node)).toBe(200);
  });
  afterEach(closeSockets);
  return shop;
}

export const readinessOf = async (node) => (await fetch(new URL('/readyz', node.url))).status;
