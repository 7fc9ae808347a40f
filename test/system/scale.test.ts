import { execFileSync } from 'node:child_process';
import { describe, expect, it } from 'vitest';
import { freePort } from '../../dist/src/cli/embedded/server-process.js';
import { ACCESS, countBy, newBuyer, outcomeOf, PURCHASE, times } from '../support/api.ts';
import { endingsOf, gatherCrowd, orderIdsOf } from '../support/crowd.ts';
import { lineUp, statesOf } from '../support/line.ts';
import { metricsOf } from '../support/metrics.ts';
import { heldOrder, makeDue } from '../support/money.ts';
import { inMs, useShop } from '../support/shop.ts';

// Nothing runs in the background until a test starts a node that does.
const shop = useShop({ FLASHGATE_ROLE: 'api' });

const addWorker = (options) =>
  shop.addNode({ ownProcess: true, ...options, env: { FLASHGATE_ROLE: 'background' } });
const leaderPid = async () =>
  Number((await shop.sql('SELECT holder FROM lease WHERE expires_at > now()'))[0]?.holder.split(':').at(-2));
const gateKey = (sale) => `${shop.keyPrefix}{${sale.id}}:gate`;
const gateOf = async (sale) => shop.redis.hmget(gateKey(sale), 'version', 'free').catch(() => []);

async function truthOf(sale) {
  const [{ version, free }] = await shop.sql(
    'SELECT stock_version AS version, stock - held - sold AS free FROM sales JOIN sale_items ON sale_id = sales.id WHERE sale_id = $1',
    [sale.id],
  );
  return [version, JSON.stringify({ [sale.items[0].id]: free })];
}

describe('workers', () => {
  it('share a port, sum their metrics, outlive the death of one, and stop together', async () => {
    const node = await shop.addNode({ ownProcess: true, log: 'ignore', env: { FLASHGATE_WORKERS: '3' } });
    const workers = () =>
      execFileSync('pgrep', ['-P', String(node.process.pid)], { encoding: 'utf8' })
        .trim()
        .split('\n')
        .map(Number);
    const [victim] = workers();
    expect(workers()).toHaveLength(3);
    const sale = await shop.createSale({ stock: 40 });
    const buyers = await times(60, () => shop.node.enter(sale));
    const buy = async ({ input, jwt }) =>
      (await node.ask(PURCHASE, { input }, jwt, { connection: 'close' })).purchase;
    const results = await Promise.all(buyers.map(buy));
    expect(countBy(results.map(outcomeOf))).toEqual({ ORDER: 40, ALL_HELD: 20 });
    const feeds = buyers
      .slice(0, 9)
      .map(({ jwt }) => node.watch(`subscription ${ACCESS}`, { id: sale.id }, jwt));
    await expect.poll(() => feeds.every((feed) => feed.last())).toBe(true);

    const totals = {
      'calls_total{field="purchase",outcome="OK"}': 40,
      'calls_total{field="purchase",outcome="ALL_HELD"}': 20,
      'call_seconds_count{field="purchase"}': 60,
    };
    expect(await metricsOf(node)).toMatchObject({ ...totals, sockets: 9 });
    process.kill(victim, 'SIGKILL');
    await expect.poll(() => workers().filter((pid) => pid !== victim)).toHaveLength(3);
    const survivors = feeds.filter((feed) => !feed.errors).length;
    expect(survivors).toBeLessThan(9);
    expect(await metricsOf(node)).toMatchObject({ ...totals, sockets: survivors });
    expect(await Promise.all(buyers.map(buy))).toEqual(results);

    const pids = workers();
    await node.kill('SIGTERM');
    expect(node.process.exitCode).toBe(0);
    for (const pid of pids) expect(() => process.kill(pid, 0)).toThrow('ESRCH');
  });
});

describe('roles', () => {
  it('leave expiry and the relay to a background node, which serves no API', async () => {
    const { sale, buyer, order } = await heldOrder(shop);
    const feed = shop.node.watch(
      `subscription { orderUpdates(saleId: "${sale.id}") { status } }`,
      {},
      buyer.jwt,
    );
    await makeDue(shop, order);
    await expect.poll(async () => (await metricsOf(shop.node)).overdue_seconds).toBeGreaterThan(1);
    expect((await metricsOf(shop.node)).outbox_age_seconds).toBeGreaterThan(1);
    expect(feed.events).toEqual([{ status: 'HELD' }]);

    const worker = await addWorker();
    await expect.poll(feed.last).toEqual({ status: 'EXPIRED' });
    await expect
      .poll(() => metricsOf(worker))
      .toMatchObject({ overdue_seconds: 0, outbox_age_seconds: 0, leaders: 1 });
    const statuses = ['/graphql', '/', '/readyz'].map(
      async (path) => (await fetch(new URL(path, worker.url))).status,
    );
    expect(await Promise.all(statuses)).toEqual([404, 404, 200]);
  });
});

describe('the leader', () => {
  it('is replaced within 5 s of freezing, and does no harm when it wakes beside its successor', async () => {
    const old = await addWorker({ proxied: true });
    await expect.poll(leaderPid).toBe(old.process.pid);
    const successor = await addWorker();
    const sale = await shop.createSale({ admission: 'FAIR_LINE', stock: 0 });
    const line = await lineUp(shop.node, sale, [{}, {}, {}]);

    // It has seen that a turn is due, and is about to take the sale's lock.
    const look = old.postgres.holdRequest('advance_line');
    await shop.adjustStock(sale.items[0], 1);
    const { release } = await look;
    old.process.kill('SIGSTOP');
    await expect.poll(leaderPid, { timeout: 5000 }).toBe(successor.process.pid);
    await line[0].reach('GRANTED');

    await release();
    old.process.kill('SIGCONT');
    await expect.poll(async () => (await metricsOf(old)).leaders).toBe(0);
    expect(await statesOf(line)).toEqual(['GRANTED', 'IN_LINE', 'IN_LINE']);
    expect(await shop.money.problems(sale)).toEqual([]);

    await successor.kill('SIGTERM');
    expect(await leaderPid()).not.toBe(successor.process.pid);
    await expect.poll(leaderPid).toBe(old.process.pid);
  });
});

describe('the reconciler', () => {
  it('mends a gate that is evicted, rewound, ahead of Postgres or garbled, with no purchase to prompt it', async () => {
    const worker = await addWorker();
    const { sale } = await heldOrder(shop);
    const old = await truthOf(sale);
    await shop.adjustStock(sale.items[0], 5);
    const truth = await truthOf(sale);
    const noneFree = JSON.stringify({ [sale.items[0].id]: 0 });
    const key = gateKey(sale);
    const harms = [
      () => {},
      () => shop.redis.del(key),
      () => shop.redis.hset(key, 'version', old[0], 'free', old[1]),
      () => shop.redis.hset(key, 'version', 999, 'free', noneFree),
      () => shop.redis.hset(key, 'free', noneFree),
      () => shop.redis.set(key, 'not a hash'),
    ];
    for (const harm of harms) {
      await harm();
      await expect.poll(() => gateOf(sale)).toEqual(truth);
    }
    await expect.poll(async () => (await metricsOf(worker))['gates_repaired_total{found="wrong"}']).toBe(3);
  });

  it('leaves a gate and its claims alone when its own reading is late', async () => {
    const worker = await addWorker({ proxied: true });
    const node = await shop.addNode({ proxied: true });
    const sale = await shop.createSale({ stock: 2 });
    const [first, second] = await times(2, () => node.enter(sale));
    const { release } = await worker.redis.holdRequest(`{${sale.id}}:gate`);
    const order = await shop.node.purchase(first);
    const commit = node.postgres.holdRequest('deadline_ms":');
    const reply = node.purchase(second);
    const held = await commit;

    await release();
    expect(await gateOf(sale)).toEqual(await truthOf(sale));
    expect(await shop.redis.hkeys(gateKey(sale))).toHaveLength(3);
    await held.release();
    expect(await shop.check(sale, [order.id, (await reply).id])).toEqual([]);
  });
});

describe('news', () => {
  it.each(['comes back', 'dies'])(
    'that is lost on its way into Redis is made up for, if its sender %s',
    async (fate) => {
      const { sale, buyer, order } = await heldOrder(shop);
      const worker = await addWorker({ proxied: true });
      await expect.poll(() => shop.sql('SELECT FROM outbox')).toEqual([]);
      const feed = shop.node.watch(
        `subscription { orderUpdates(saleId: "${sale.id}") { status } }`,
        {},
        buyer.jwt,
      );
      await expect.poll(feed.last).toEqual({ status: 'HELD' });

      worker.redis.down();
      await shop.money.cancel(order, buyer);
      await expect.poll(() => shop.sql('SELECT FROM outbox')).toEqual([]);
      if (fate === 'dies') await worker.kill('SIGKILL');
      else worker.redis.up();
      await shop.redis.publish(`${shop.keyPrefix}news`, 'not news');
      await expect.poll(feed.last).toEqual({ status: 'CANCELLED' });
    },
  );
});

describe('a rolling restart', () => {
  it('of every node, mid-sale, loses no order, and every subscriber ends with a token', async () => {
    const start = (PORT) => shop.addNode({ ownProcess: true, env: { PORT, FLASHGATE_ROLE: 'all' } });
    const ports = [String(await freePort()), String(await freePort())];
    const nodes = await Promise.all(ports.map(start));
    const sale = await shop.createSale({
      stock: 900,
      startsAt: inMs(600_000),
      challenge: 'QUIZ',
      questions: [{ prompt: '?', answers: ['42'] }],
    });
    // Answers are let through a few at a time, so that each node is stopped with purchases under way.
    const waiting = [];
    let isRestarting = true;
    const crowd = await gatherCrowd(nodes, sale, 1000, () =>
      isRestarting ? new Promise((resolve) => waiting.push(resolve)) : '42',
    );
    const watchers = await times(50, async (n) =>
      nodes[n % 2]
        .connect((await newBuyer()).jwt, {
          retryAttempts: 500,
          shouldRetry: () => true,
          retryWait: () => shop.reach(inMs(200)),
        })
        .watch(`subscription ${ACCESS}`, { id: sale.id }),
    );
    const letThrough = (count) => {
      for (const answer of waiting.splice(0, count)) answer('42');
    };

    await shop.updateSale(sale, { startsAt: inMs(100) });
    const rush = crowd.rush();
    for (const [n, port] of ports.entries()) {
      await expect.poll(() => waiting.length).toBeGreaterThan(300);
      const before = crowd.orders.length;
      letThrough(300);
      await expect.poll(() => crowd.orders.length, { interval: 1 }).toBeGreaterThan(before);
      await nodes[n].kill('SIGTERM');
      await start(port);
    }
    isRestarting = false;
    letThrough(1000);
    await rush;

    expect(endingsOf(crowd)).toEqual({ ORDER: 900, ALL_HELD: 100 });
    expect(await shop.check(sale, orderIdsOf(crowd))).toEqual([]);
    await expect
      .poll(
        () => watchers.filter((feed) => feed.events.length > 1 && feed.last().token && !feed.errors).length,
      )
      .toBe(50);
  });
});
