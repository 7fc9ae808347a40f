import { describe, expect, inject, it, onTestFinished, vi } from 'vitest';
import { gateKey } from '../../dist/src/infra/redis/gate.js';
import { connectRedis } from '../../dist/src/infra/redis/redis.js';
import { walletGateId } from '../../dist/src/modules/wallet/wallet-gate.js';
import { ADMIN_TOKEN, newBuyer, outcomeOf, PURCHASE, times } from '../support/api.ts';
import { entrantOf, lineUp } from '../support/line.ts';
import { metricsOf } from '../support/metrics.ts';
import { stateOf } from '../support/money.ts';
import { PRICE, readinessOf, useReplicatedShop } from '../support/replicated-shop.ts';
import { answerOf, prepareWrites } from '../support/writes.ts';

const shop = useReplicatedShop();

const RECOVERY_MS = 10_000;
const NO_YES = expect.stringMatching(/^(OUTCOME_UNKNOWN|UNAVAILABLE)$/);
const LINE = { admission: 'FAIR_LINE' };

const onEachNode = (act) => Promise.all(shop.nodes.map(act));

/** Fails over, and gives an `expect.poll` whose time runs out 10 s after that. */
async function failOver(oldPrimary = 'crashed') {
  await shop.postgres.failOver(oldPrimary);
  const deadlineMs = Date.now() + RECOVERY_MS;
  return (read) => expect.poll(read, { timeout: Math.max(deadlineMs - Date.now(), 1), interval: 100 });
}

/** Each write is in doubt, though the primary has it. `confirmPayment` returns no Refusal, so it says so with an error. */
const inDoubt = (writes) => ({ ...writes.allAre('OUTCOME_UNKNOWN'), confirmPayment: 'UNAVAILABLE' });

async function expectLostAndRepeatable(writes) {
  const soon = await failOver();
  expect(await writes.counts()).toEqual(writes.allAre(0));
  await onEachNode((node) => soon(() => writes.sendAll(node)).toEqual(writes.allAre('YES')));
  expect(await writes.counts()).toEqual(writes.allAre(1));
  expect(await shop.nodes[0].money.problems()).toEqual([]);
}

describe('a yes survives a failover', () => {
  it('says no yes to a commit whose wait for the standby was cancelled, nor to its repeat', async () => {
    const writes = await prepareWrites(shop);
    shop.postgres.stallReplication();
    await shop.postgres.cancellingCommits(async () => {
      expect.soft(await writes.sendAll()).toEqual(inDoubt(writes));
      for (const answers of await onEachNode(writes.sendAll))
        expect.soft(answers).toEqual(writes.allAre(NO_YES));
    });
    expect(await writes.counts()).toEqual(writes.allAre(1));
    await expectLostAndRepeatable(writes);
  });

  it('waits for the standby even if the server has synchronous_commit set to local', async () => {
    await shop.postgres.configure('synchronous_commit', 'local');
    onTestFinished(() => shop.postgres.configure('synchronous_commit', 'on'));
    // So that every connection is a new one.
    await shop.postgres.crashPrimary();
    await shop.postgres.startPrimary();
    // A durable read succeeds only after its node has noticed the restart, and has emptied its caches.
    await onEachNode((node) => vi.waitFor(() => node.money.balance({ id: 'anyone' }), 30_000));
    const writes = await vi.waitFor(() => prepareWrites(shop), 30_000);
    shop.postgres.stallReplication();
    expect(await writes.sendAll()).toEqual(inDoubt(writes));
  });

  it('says no yes to a repeat after the primary restarts with commits that the standby lacks', async () => {
    const writes = await prepareWrites(shop);
    shop.postgres.stallReplication();
    expect(await writes.sendAll()).toEqual(inDoubt(writes));
    await shop.postgres.crashPrimary();
    await shop.postgres.startPrimary();
    expect(await writes.counts()).toEqual(writes.allAre(1));

    // No event marks an answer that never comes, so the repeats go on for longer than a node needs to reconnect.
    const endMs = Date.now() + 2000;
    await onEachNode(async (node) => {
      while (Date.now() < endMs) expect(await writes.sendAll(node)).toEqual(writes.allAre(NO_YES));
    });
    await expectLostAndRepeatable(writes);
  });

  it('says yes to the repeat once the standby has caught up, and keeps it', async () => {
    const writes = await prepareWrites(shop);
    shop.postgres.stallReplication();
    await shop.postgres.cancellingCommits(writes.sendAll);
    expect(await writes.counts()).toEqual(writes.allAre(1));
    shop.postgres.resumeReplication();
    await expect.poll(() => writes.sendAll()).toEqual(writes.allAre('YES'));
    await failOver();
    expect(await writes.counts()).toEqual(writes.allAre(1));
  });

  it('shows no order or balance that the failover then loses', async () => {
    const writes = await prepareWrites(shop);
    // No versions, since the outage extends the holds.
    const ORDER = '{ id status }';
    const readsOf = ({ buyer, order }) => [
      [`{ myOrders { nodes ${ORDER} } }`, buyer.jwt],
      [`{ orders(buyerId: "${buyer.id}") { nodes ${ORDER} } }`, ADMIN_TOKEN],
      ...(order
        ? [buyer.jwt, ADMIN_TOKEN].map((bearer) => [`{ order(id: "${order.id}") ${ORDER} }`, bearer])
        : []),
      ['{ myWallet(currency: "USD") { balance } }', buyer.jwt],
      [`{ wallet(buyerId: "${buyer.id}", currency: "USD") { balance } }`, ADMIN_TOKEN],
      ['{ myLedger(currency: "USD") { nodes { amount } } }', buyer.jwt],
      [`{ ledger(buyerId: "${buyer.id}", currency: "USD") { nodes { amount } } }`, ADMIN_TOKEN],
    ];
    const reads = writes.all.flatMap(readsOf);
    const readAll = (node) =>
      Promise.all(
        reads.map(async ([query, bearer]) => {
          const { data, errors } = await node.send(query, {}, bearer);
          return errors?.[0].extensions.code ?? data;
        }),
      );
    const watched = writes.all.filter(({ sale }) => sale);
    const watchAll = () =>
      watched.map(({ node, sale, buyer }) =>
        node.watch(`subscription { orderUpdates(saleId: "${sale.id}") ${ORDER} }`, {}, buyer.jwt),
      );
    const shownBy = (feeds) => [
      ...new Set(feeds.flatMap(({ events }) => events.map(({ id, status }) => `${id} ${status}`))),
    ];

    const before = await readAll(shop.nodes[0]);
    expect(before.filter((reply) => typeof reply === 'string')).toEqual([]);
    const earlyFeeds = watchAll();
    await expect.poll(() => shownBy(earlyFeeds)).toHaveLength(watched.filter(({ order }) => order).length);
    const shownBefore = shownBy(earlyFeeds);

    shop.postgres.stallReplication();
    const [lateFeeds, replies] = await shop.postgres.cancellingCommits(async () => {
      await writes.sendAll();
      return [watchAll(), await onEachNode(readAll)];
    });
    expect(await writes.counts()).toEqual(writes.allAre(1));
    for (const during of replies)
      expect.soft(during.map((reply, n) => (reply === 'UNAVAILABLE' ? before[n] : reply))).toEqual(before);

    const soon = await failOver();
    await onEachNode((node) => soon(() => readAll(node)).toEqual(before));
    expect(shownBy(earlyFeeds)).toEqual(shownBefore);
    expect(shownBefore).toEqual(expect.arrayContaining(shownBy(lateFeeds)));

    await soon(() => writes.sendAll()).toEqual(writes.allAre('YES'));
    await expect
      .poll(() => earlyFeeds.map((feed) => feed.last()?.status))
      .toEqual(['HELD', 'PAID', 'PAID', 'CANCELLED', 'PAID', undefined]);
  });
});

describe('after Postgres has gone back', () => {
  const remainingOn = async (node, sale) =>
    (await node.send(`{ sale(id: "${sale.id}") { items { remaining } } }`)).data?.sale.items[0].remaining;
  const buy = (node, buyer) => answerOf(node, PURCHASE, { input: buyer.input }, buyer.jwt);

  /** With a standby that is not waited for, nodes learn of every commit that will be lost. */
  async function stopReplicating() {
    await shop.postgres.configure('synchronous_standby_names', '');
    shop.postgres.stallReplication();
  }

  it('sells the unit of a cancelled commit again, on each node', async () => {
    const cases = await onEachNode(async (node) => {
      const sale = await shop.createSale({ stock: 1 });
      return { node, sale, first: await node.enter(sale), next: await node.enter(sale) };
    });
    const onEach = (act) => Promise.all(cases.map(act));
    shop.postgres.stallReplication();
    await shop.postgres.cancellingCommits(() =>
      onEach(async ({ node, sale, first, next }) => {
        await buy(node, first);
        expect(await buy(node, next)).not.toBe('YES');
        expect(await shop.sql('SELECT held FROM sale_items WHERE sale_id = $1', [sale.id])).toEqual([
          { held: 1 },
        ]);
      }),
    );
    const soon = await failOver();
    await onEach(({ node, next }) => soon(() => buy(node, next)).toBe('YES'));
  });

  it('stops saying sold out, finds new orders for their repeats, and lets lost spending be spent', async () => {
    // More orders than a sequence skips in a failover, so that their numbers are used again.
    const stock = 80;
    const [seller, other] = shop.nodes;
    const sale = await shop.createSale({ stock });
    const [lost, buyers] = await times(2, () => times(stock, () => seller.enter(sale)));
    const loser = await seller.enter(sale);
    const spenders = await times(shop.nodes.length, () => newBuyer());
    for (const spender of spenders) await seller.money.credit(spender, PRICE);
    const spend = async (node, n) => (await node.money.debit(spenders[n], PRICE)).code ?? 'YES';
    const expectSoldOut = (node) => expect.poll(() => buy(node, loser)).toBe('ALL_HELD');

    await stopReplicating();
    await Promise.all(lost.map((buyer) => expect.poll(() => buy(seller, buyer)).toBe('YES')));
    await onEachNode(async (node, n) => {
      await expectSoldOut(node);
      await expect.poll(() => remainingOn(node, sale)).toBe(0);
      expect([await spend(node, n), await spend(node, n)]).toEqual(['YES', 'INSUFFICIENT_BALANCE']);
    });

    const soon = await failOver();
    await onEachNode(async (node, n) => {
      await soon(() => remainingOn(node, sale)).toBe(stock);
      await soon(() => spend(node, n)).toBe('YES');
    });
    await Promise.all(buyers.map((buyer) => soon(() => buy(seller, buyer)).toBe('YES')));
    await onEachNode(expectSoldOut);
    const repeats = await Promise.all(buyers.map((buyer) => other.purchase(buyer)));
    expect(new Set(repeats.map(outcomeOf))).toEqual(new Set(['ORDER']));
  });

  it('leaves no lost balance in Redis', async () => {
    const [node] = shop.nodes;
    const buyer = await newBuyer();
    await node.money.credit(buyer, PRICE);
    await stopReplicating();
    await node.money.debit(buyer, 1);
    const [{ id }] = await shop.sql('SELECT id FROM deployment');
    const redis = await connectRedis(inject('stores').redisUrl, `flashgate:${id.slice(0, 8)}:`);
    onTestFinished(() => redis.disconnect());
    const key = gateKey(walletGateId({ buyerId: buyer.id, currency: 'USD' }));
    await expect.poll(() => redis.hget(key, 'free')).toBe(`{"balance":${PRICE - 1}}`);
    // Otherwise it might expire during the failover.
    await redis.persist(key);
    const soon = await failOver();
    await soon(() => node.money.problems()).toEqual([]);
  });

  it('forgets the joins and turns that were lost, and moves the fair line on', async () => {
    const [node] = shop.nodes;
    const sale = await shop.createSale({ ...LINE, stock: 1 });
    const [first, second] = await lineUp(node, sale, [{}, {}]);
    await first.reach('GRANTED');
    const standings = (entrants) =>
      onEachNode((on) => Promise.all(entrants.map(async (entrant) => (await entrant.access(on)).state)));
    const onAll = (...states) => shop.nodes.map(() => states);

    await stopReplicating();
    const lost = await lineUp(node, sale, [{}, {}, {}]);
    await first.leave();
    const entrants = [first, second, lost[2]];
    await expect.poll(() => standings(entrants)).toEqual(onAll('NOT_IN_LINE', 'GRANTED', 'IN_LINE'));

    const soon = await failOver();
    await soon(() => standings(entrants)).toEqual(onAll('GRANTED', 'IN_LINE', 'NOT_IN_LINE'));
    await soon(async () => (await lost[2].join()).state).toBe('IN_LINE');
    await first.leave();
    await second.leave();
    await soon(() => standings(entrants)).toEqual(onAll('NOT_IN_LINE', 'NOT_IN_LINE', 'GRANTED'));
    expect(stateOf(await lost[2].buyInTurn())).toBe('HELD');
  });
});

describe('an old primary that keeps its connections', () => {
  it.each(['silent', 'read-only'])('is left within 10 s when it is %s', async (oldPrimary) => {
    const [node] = shop.nodes;
    const writes = await prepareWrites(shop);
    const createProduct = (on) =>
      answerOf(on, 'mutation { createProduct(input: { name: "Cap" }) { id } }', {}, ADMIN_TOKEN);
    // Many at once, to fill the pools with connections to the old primary.
    const adminCalls = (on) => times(8, () => createProduct(on));
    const purchaser = writes.all.find(({ name }) => name === 'purchase').buyer;
    const orderCounts = (on) =>
      times(8, async (n) => {
        const query = `{ myOrders(first: ${n + 1}) { nodes { id } } }`;
        return (await on.send(query, {}, purchaser.jwt)).data?.myOrders.nodes.length;
      });
    await onEachNode(adminCalls);
    await onEachNode(orderCounts);
    const line = await shop.createSale({ ...LINE, stock: 1, turnSeconds: 2 });
    const buyer = await node.enter(await shop.createSale({ holdSeconds: 2 }));
    const next = await entrantOf(node, line);
    await lineUp(node, line, [{}]);
    await next.join();
    const order = await node.purchase(buyer);

    const soon = await failOver(oldPrimary);
    await Promise.all([
      soon(async () => (await node.money.order(order)).status).toBe('EXPIRED'),
      soon(async () => (await next.access()).state).toMatch(/^(GRANTED|TURN_MISSED)$/),
      onEachNode((on) => soon(() => adminCalls(on)).toEqual(Array(8).fill('YES'))),
      onEachNode((on) => soon(() => writes.sendAll(on)).toEqual(writes.allAre('YES'))),
      onEachNode((on) => soon(() => orderCounts(on)).toEqual(Array(8).fill(1))),
      onEachNode((on) => soon(() => readinessOf(on)).toBe(200)),
    ]);
    expect(await writes.counts()).toEqual(writes.allAre(1));
  });
});

describe('health means "can commit"', () => {
  const setReadOnly = (value) => shop.postgres.configure('default_transaction_read_only', value);
  it.each([
    [
      'replication has stalled',
      () => shop.postgres.stallReplication(),
      () => shop.postgres.resumeReplication(),
    ],
    ['Postgres is read-only', () => setReadOnly('on'), () => setReadOnly('off')],
  ])('is not ready, and refuses for certain, while %s', async (_, begin, end) => {
    const [node] = shop.nodes;
    const writes = await prepareWrites(shop);
    const health = () =>
      expect.poll(async () => [await readinessOf(node), (await metricsOf(node)).postgres_up], {
        timeout: RECOVERY_MS,
        interval: 100,
      });
    await begin();
    try {
      await health().toEqual([503, 0]);
      expect(await writes.sendAll(node)).toEqual(writes.allAre('UNAVAILABLE'));
    } finally {
      await end();
    }
    await health().toEqual([200, 1]);
    expect(await writes.counts()).toEqual(writes.allAre(0));
  });
});
