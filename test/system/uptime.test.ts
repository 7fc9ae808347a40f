import { describe, expect, it, onTestFinished } from 'vitest';
import { queryOnce, throwawayDatabase } from '../../dist/load/support/nodes.js';
import { outcomeOf, times } from '../support/api.ts';
import { entrantOf } from '../support/line.ts';
import { CREATE_SALE, inMs, useShop } from '../support/shop.ts';

const shop = useShop();

/** A deployment apart from the file's own, whose node would keep it up. */
async function newDeployment() {
  const DATABASE_URL = await throwawayDatabase(shop.databaseUrl, onTestFinished);
  const deployment = {
    sql: (text, values) => queryOnce(DATABASE_URL, text, values),
    addNode: (FLASHGATE_ROLE = 'all') =>
      shop.addNode({ proxied: true, databaseUrl: DATABASE_URL, env: { FLASHGATE_ROLE } }),
    async createSale(node, input) {
      const { createProduct } = await node.admin(
        'mutation { createProduct(input: { name: "Shoe" }) { id } }',
      );
      const sale = await shop.saleInput(input);
      const items = sale.items.map((item) => ({ ...item, productId: createProduct.id }));
      return (await node.admin(CREATE_SALE, { input: { ...sale, items } })).createSale;
    },
  };
  return deployment;
}

const steer = (node, mutation, sale) => node.admin(`mutation { ${mutation}(saleId: "${sale.id}") { id } }`);
const extensionsOf = ({ history }) => history.filter(({ event }) => event === 'ORDER_HOLD_EXTENDED');
const waitUntilReady = (node) =>
  expect.poll(async () => (await fetch(new URL('/readyz', node.url))).status).toBe(200);

describe('our outage never costs a buyer their place', () => {
  /** Each starts an outage, and gives what ends it. */
  const OUTAGES = {
    async 'every node that serves buyers is down, and a background node runs on'(deployment, node) {
      await deployment.addNode('background');
      return async () => {
        await node.stop();
        return () => times(2, () => deployment.addNode()).then(([first]) => first);
      };
    },
    'Postgres is out of reach': async (_deployment, node) => async () => {
      node.postgres.down();
      return async () => {
        node.postgres.up();
        await waitUntilReady(node);
        return node;
      };
    },
  };

  it.each(Object.keys(OUTAGES))('when %s', async (name) => {
    const deployment = await newDeployment();
    const before = await deployment.addNode();
    const cutOff = await OUTAGES[name](deployment, before);
    const plain = await deployment.createSale(before, { holdSeconds: 4 });
    const line = await deployment.createSale(before, { admission: 'FAIR_LINE', stock: 1, turnSeconds: 4 });
    const entrant = await entrantOf(before, line);
    await entrant.join();
    const turn = await entrant.reach('GRANTED');
    const order = await before.purchase(await before.enter(plain));

    const startedAtMs = Date.now();
    const restore = await cutOff();
    await shop.reach(Date.parse(order.payBy) + 1000);
    const outageMs = Date.now() - startedAtMs;
    const node = await restore();

    const { token, lines } = turn;
    const buy = () => node.purchase(entrant, { saleId: line.id, token, lines, idempotencyKey: 'first' });
    expect(outcomeOf(await buy())).toBe('ORDER');
    await expect
      .poll(async () => extensionsOf(await node.money.order(order)))
      .toMatchObject([{ actor: 'SYSTEM' }]);
    const givenMs = Date.parse((await node.money.order(order)).payBy) - Date.parse(order.payBy);
    // A stamp is up to half a second old when the outage begins.
    expect(givenMs).toBeGreaterThan(outageMs - 500);
    expect(givenMs).toBeLessThan(Date.now() - startedAtMs + 1000);
    await expect.poll(async () => (await node.money.order(order)).status).toBe('EXPIRED');
    expect(await node.money.problems()).toEqual([]);
  });

  it('counts an outage during a pause once, and revives nothing that ran out before it', async () => {
    const deployment = await newDeployment();
    const node = await deployment.addNode('api');
    const sale = await deployment.createSale(node);
    const [live, overdue] = await times(2, async () => node.purchase(await node.enter(sale)));
    await steer(node, 'pauseSale', sale);
    // As if the pause had begun 10 minutes ago, and an outage 5 minutes before that.
    await deployment.sql(`
      UPDATE orders SET created_at = created_at - interval '20 min',
        pay_by = CASE id WHEN '${overdue.id}' THEN now() - interval '16 min' ELSE pay_by END;
      UPDATE sales SET paused_at = paused_at - interval '10 min';
      UPDATE uptime SET served_at = now() - interval '15 min'`);
    await steer(node, 'resumeSale', sale);
    const minutesGiven = async () =>
      Math.round((Date.parse((await node.money.order(live)).payBy) - Date.parse(live.payBy)) / 60_000);
    await expect.poll(minutesGiven).toBe(15);
    expect(extensionsOf(await node.money.order(overdue))).toEqual([]);
  });
});

it('the end of a sale ends its pause, so that its holds run out', async () => {
  const sale = await shop.createSale({ holdSeconds: 2 });
  const order = await shop.node.purchase(await shop.node.enter(sale));
  await shop.steer('pauseSale', sale);
  await shop.updateSale(sale, { endsAt: inMs(1500) });
  await expect.poll(async () => (await shop.money.order(order)).status).toBe('EXPIRED');
  expect(extensionsOf(await shop.money.order(order))).toHaveLength(1);
  expect(await shop.node.admin(`{ sale(id: "${sale.id}") { phase pausedAt } }`)).toEqual({
    sale: { phase: 'ENDED', pausedAt: null },
  });
});

it("a sale goes on at once after Postgres's clock was set back during its pause", async () => {
  const deployment = await newDeployment();
  // These come before the built-in functions, and read a clock that the test can set.
  await deployment.sql(`
    CREATE TABLE skew AS SELECT interval '30 s' AS by;
    CREATE FUNCTION clock_timestamp() RETURNS timestamptz AS 'SELECT pg_catalog.clock_timestamp() + by FROM skew' LANGUAGE sql;
    CREATE FUNCTION now() RETURNS timestamptz STABLE AS 'SELECT pg_catalog.now() + by FROM skew' LANGUAGE sql;
    DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET search_path = public, pg_catalog', current_database()); END $$`);
  const nodes = await times(2, () => deployment.addNode());
  const [node] = nodes;
  const [sale, over] = await times(2, () =>
    deployment.createSale(node, { stock: 1, startsAt: inMs(29_000) }),
  );
  const [quitter, buyer] = await times(2, () => node.enter(sale));
  await node.money.cancel(await node.purchase(quitter));
  await steer(node, 'endSale', over);
  await steer(node, 'pauseSale', sale);
  const phasesOf = ({ id }) =>
    times(2, async (n) => (await nodes[n].ask(`{ sale(id: "${id}") { phase } }`)).sale.phase);
  await expect.poll(() => phasesOf(sale)).toEqual(['PAUSED', 'PAUSED']);

  await deployment.sql("UPDATE skew SET by = '0'");
  await expect.poll(() => deployment.sql('SELECT FROM uptime WHERE served_at > now()')).toEqual([]);
  await steer(node, 'resumeSale', sale);
  await expect.poll(() => phasesOf(sale), { timeout: 5000 }).toEqual(['OPEN', 'OPEN']);
  await expect.poll(() => phasesOf(over), { timeout: 5000 }).toEqual(['ENDED', 'ENDED']);
  await expect.poll(async () => outcomeOf(await nodes[1].purchase(buyer)), { timeout: 5000 }).toBe('ORDER');
});
