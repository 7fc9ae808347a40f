import { describe, expect, it } from 'vitest';
import { StoreProxy } from '../../dist/load/stores/proxy.js';
import { countBy, newBuyer, outcomeOf, times } from '../support/api.ts';
import { QUIZ } from '../support/crowd.ts';
import { lineUp } from '../support/line.ts';
import { canProxyRedis, useShop } from '../support/shop.ts';

const shop = useShop();

const readiness = async (node) => {
  const response = await fetch(new URL('/readyz', node.url));
  return { status: response.status, ...(await response.json()) };
};

/** Nodes that have never reached Redis. */
async function startWithoutRedis(count, env) {
  const redis = await StoreProxy.start(shop.redisUrl);
  redis.down();
  const nodes = await times(count, () => shop.addNode({ env: { REDIS_URL: redis.url, ...env } }));
  return { redis: redis.forgetSent(), nodes };
}

describe.runIf(canProxyRedis)('without Redis', () => {
  it('nodes start, are ready, sell exactly, take payments, and go back to the gate by themselves', async () => {
    const { redis, nodes } = await startWithoutRedis(2);
    expect(await readiness(nodes[0])).toEqual({ status: 200, postgres: true, redis: false });
    const sale = await shop.createSale({ ...QUIZ, stock: 20 });
    const buyers = await times(100, (n) => nodes[n % 2].enter(sale));
    const results = await times(buyers.length, async (n) => {
      const { id: challengeId } = await nodes[n % 2].challenge(buyers[n], sale);
      return nodes[n % 2].purchase(buyers[n], { challengeId, answer: '42' });
    });
    expect(countBy(results.map(outcomeOf))).toEqual({ ORDER: 20, ALL_HELD: 80 });

    const [byCard, byWallet] = results.filter(({ id }) => id);
    const payer = buyers.find(({ id }) => id === byWallet.buyerId);
    await nodes[0].money.credit(payer, 500);
    expect((await nodes[1].money.pay(payer, byWallet)).status).toBe('PAID');
    expect((await nodes[1].money.confirm(byCard)).outcome).toBe('APPLIED');
    expect(await nodes[0].money.problems(sale)).toEqual([]);
    expect(
      await shop.check(
        sale,
        results.flatMap(({ id }) => id ?? []),
      ),
    ).toEqual([]);

    redis.up();
    await expect.poll(() => readiness(nodes[0])).toEqual({ status: 200, postgres: true, redis: true });
    const next = await shop.createSale();
    expect(outcomeOf(await nodes[0].purchase(await nodes[0].enter(next)))).toBe('ORDER');
    expect(redis.timesSent(`{${next.id}}:gate\r\n$42\r\nclaim:`)).toBeGreaterThan(0);
    redis.close();
  });

  it('a Redis that is slow is treated as one that is down', async () => {
    const node = await shop.addNode({ proxied: true });
    const sale = await shop.createSale(QUIZ);
    const buyer = await node.enter(sale);
    const { id: challengeId } = await node.challenge(buyer, sale);
    node.redis.replyDelayMs = 1500;
    expect(outcomeOf(await node.purchase(buyer, { challengeId, answer: '42' }))).toBe('ORDER');
    expect(await readiness(node)).toEqual({ status: 200, postgres: true, redis: false });
  });

  it('a wrong answer still counts once Redis is back', async () => {
    const node = await shop.addNode({ proxied: true });
    const sale = await shop.createSale(QUIZ);
    const buyer = await node.enter(sale);
    const { id: challengeId } = await node.challenge(buyer, sale);
    node.redis.down();
    expect(outcomeOf(await node.purchase(buyer, { challengeId, answer: 'wrong' }))).toBe('WRONG_ANSWER');
    node.redis.up();
    await expect.poll(() => readiness(node)).toMatchObject({ redis: true });
    expect(outcomeOf(await node.purchase(buyer, { challengeId, answer: '42' }))).toBe('INVALID_CHALLENGE');
  });

  it('a fair line moves, and subscribers hear of their turn and their order', async () => {
    const {
      redis,
      nodes: [node],
    } = await startWithoutRedis(1);
    const sale = await shop.createSale({ admission: 'FAIR_LINE', stock: 1 });
    const [first, second] = await lineUp(node, sale, [{}, {}]);
    const access = second.watch();
    const updates = node.watch(
      `subscription { orderUpdates(saleId: "${sale.id}") { status } }`,
      {},
      first.jwt,
    );
    const order = await first.buyInTurn();
    await expect.poll(updates.last).toEqual({ status: 'HELD' });
    await node.money.cancel(order);
    await expect.poll(updates.last).toEqual({ status: 'CANCELLED' });
    await expect.poll(() => access.last().state).toBe('GRANTED');
    redis.close();
  });

  it('each process counts calls, by buyer and by address', async () => {
    const {
      redis,
      nodes: [node],
    } = await startWithoutRedis(1, {
      FLASHGATE_RATE_LIMIT: '3',
      FLASHGATE_ADDRESS_RATE_LIMIT: '5',
      FLASHGATE_TRUSTED_PROXIES: '127.0.0.1',
    });
    const callsOf = async ({ jwt, headers }) => {
      const replies = await times(10, (n) => node.send('{ myOrders { nodes { id } } }', { n }, jwt, headers));
      return countBy(replies.map(({ errors }) => errors?.[0].extensions.code ?? 'OK'));
    };
    const [first, second] = await times(2, () => newBuyer(undefined, { from: '203.0.113.7' }));
    expect(await callsOf(first)).toEqual({ OK: 3, RATE_LIMITED: 7 });
    expect(await callsOf(second)).toEqual({ OK: 2, RATE_LIMITED: 8 });
    redis.close();
  });

  it('wrong answers still spend their challenge and are capped, counting those from before', async () => {
    const node = await shop.addNode({ proxied: true });
    const sale = await shop.createSale(QUIZ);
    const buyer = await node.enter(sale);
    const answer = async ({ id }, answer) =>
      outcomeOf(await node.purchase(buyer, { challengeId: id, answer }));
    const spent = await node.challenge(buyer, sale);
    expect(await answer(spent, 'wrong')).toBe('WRONG_ANSWER');
    node.redis.down();
    expect(await answer(spent, '42')).toBe('INVALID_CHALLENGE');
    for (let guess = 1; guess < 5; guess++)
      expect(await answer(await node.challenge(buyer, sale), 'wrong')).toBe('WRONG_ANSWER');
    expect((await node.challenge(buyer, sale)).code).toBe('RATE_LIMITED');
  });

  it('pictures are still limited, counting those from before', async () => {
    const node = await shop.addNode({ proxied: true });
    const sale = await shop.createSale({ challenge: 'CAPTCHA' });
    const buyer = await node.enter(sale);
    for (let picture = 0; picture < 10; picture++) {
      if (picture === 5) node.redis.down();
      expect((await node.challenge(buyer, sale)).kind).toBe('CAPTCHA');
    }
    expect((await node.challenge(buyer, sale)).code).toBe('RATE_LIMITED');
  });

  it('a Redis that falls silent costs no buyer their purchase', async () => {
    const node = await shop.addNode({ proxied: true });
    const sale = await shop.createSale();
    const buyers = await times(3, () => node.enter(sale));
    node.redis.silence();
    for (const buyer of buyers) expect(outcomeOf(await node.purchase(buyer))).toBe('ORDER');
  });

  it('a node still refuses to start with a password that Redis rejects', async () => {
    const REDIS_URL = Object.assign(new URL(shop.redisUrl), { username: 'nobody', password: 'wrong' }).href;
    await expect(shop.addNode({ env: { REDIS_URL } })).rejects.toThrow(/REDIS_URL.*WRONGPASS/);
  });
});
