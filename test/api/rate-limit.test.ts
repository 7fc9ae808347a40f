import { describe, expect, it } from 'vitest';
import { countBy, errorOf, newBuyer, outcomeOf, PURCHASE, times } from '../support/api.ts';
import { QUIZ } from '../support/crowd.ts';
import { canProxyRedis, useShop } from '../support/shop.ts';

const shop = useShop({ FLASHGATE_TRUSTED_PROXIES: '127.0.0.1/32, 10.0.0.0/8' });

const MY_ORDERS = '{ myOrders { nodes { id } } }';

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

  it.runIf(canProxyRedis)('counts a call once when ioredis sends it twice', async () => {
    const node = await shop.addNode({ proxied: true, env: { FLASHGATE_RATE_LIMIT: '2' } });
    const { jwt } = await newBuyer();
    const lost = node.redis.loseReply('{rate}');
    await node.ask(MY_ORDERS, {}, jwt);
    await lost;
    await node.ask(MY_ORDERS, {}, jwt);
    expect(errorOf(await node.send(MY_ORDERS, {}, jwt)).code).toBe('RATE_LIMITED');
  });
});

describe('the limit by address', () => {
  const LIMIT_OF_5 = { FLASHGATE_ADDRESS_RATE_LIMIT: '5' };
  /** Each call is by another buyer. */
  const passed = async (nodes, count, addressOf) => {
    const buyers = await times(count, (index) => newBuyer(undefined, { from: addressOf(index) }));
    const replies = await times(count, (index) =>
      nodes[index % nodes.length].send(MY_ORDERS, {}, buyers[index].jwt, buyers[index].headers),
    );
    return countBy(replies.map(({ errors }) => errors?.[0].extensions.code ?? 'OK'));
  };

  it('lets exactly 5 of 200 simultaneous calls through two processes, and takes an IPv6 /64 as one address', async () => {
    const nodes = await times(2, () => shop.addNode({ env: LIMIT_OF_5, ownProcess: true }));
    expect(await passed(nodes, 200, () => '203.0.113.1')).toEqual({ OK: 5, RATE_LIMITED: 195 });
    expect(await passed(nodes, 20, (n) => `2001:db8:0:1::${n + 1}`)).toEqual({ OK: 5, RATE_LIMITED: 15 });
    expect(await passed(nodes, 20, (n) => `2001:db8:1:${n}::1`)).toEqual({ OK: 20 });
  });

  it('believes X-Forwarded-For only as far as trusted proxies wrote it', async () => {
    const node = await shop.addNode({ env: LIMIT_OF_5 });
    const spellings = ['203.0.113.2', '203.0.113.2:4711', '::ffff:203.0.113.2'];
    expect(await passed([node], 20, (n) => `198.51.100.${n}, ${spellings[n % 3]}, 10.0.0.${n}`)).toEqual({
      OK: 5,
      RATE_LIMITED: 15,
    });
    const exposed = await shop.addNode({ env: { ...LIMIT_OF_5, FLASHGATE_TRUSTED_PROXIES: '10.0.0.0/8' } });
    expect(await passed([exposed], 20, (n) => `198.51.100.${n}`)).toEqual({ OK: 5, RATE_LIMITED: 15 });
  });

  it('does not take a proxy that nobody named for one very busy buyer', async () => {
    const node = await shop.addNode({ env: { ...LIMIT_OF_5, FLASHGATE_TRUSTED_PROXIES: '' } });
    expect(await passed([node], 20, () => '203.0.113.3')).toEqual({ OK: 20 });
  });

  it('lets 200 buyers behind one address all buy, with the defaults, while a noisy one there is slowed', async () => {
    const sale = await shop.createSale({ ...QUIZ, stock: 200 });
    const [noisy, ...office] = await times(201, () =>
      shop.node.enter(sale, undefined, { from: '203.0.113.4' }),
    );
    const noise = [];
    // More calls than the address may make. Some are refused for the buyer's budget, before they run.
    await times(20, async (lane) => {
      for (let i = 0; i < 200; i++) {
        const input = { ...noisy.input, idempotencyKey: `${lane}-${i}` };
        const { data, errors } = await shop.node.send(PURCHASE, { input }, noisy.jwt, noisy.headers);
        noise.push(errors?.[0].extensions.code ?? outcomeOf(data.purchase));
      }
    });
    const results = await times(200, async (index) => {
      const { id } = await shop.node.challenge(office[index], sale);
      return shop.node.purchase(office[index], { challengeId: id, answer: '42' });
    });
    expect(countBy(results.map(outcomeOf))).toEqual({ ORDER: 200 });
    const { RATE_LIMITED, UNAVAILABLE = 0 } = countBy(noise);
    expect(RATE_LIMITED + UNAVAILABLE).toBeGreaterThan(3800);
  });
});

describe('answers from memory', () => {
  const evals = (node) => node.redis.timesSent('{rate}');

  it.runIf(canProxyRedis)('go to a buyer who is over the limit', async () => {
    const node = await shop.addNode({ proxied: true, env: { FLASHGATE_RATE_LIMIT: '1' } });
    const { jwt } = await newBuyer();
    for (let i = 0; i < 2; i++) await node.send(MY_ORDERS, {}, jwt);
    node.redis.forgetSent();
    expect(errorOf(await node.send(MY_ORDERS, {}, jwt)).code).toBe('RATE_LIMITED');
    expect(evals(node)).toBe(0);
  });

  it("go to one buyer's identical purchases while the first is in flight", async () => {
    const node = await shop.addNode({ proxied: true });
    const buyer = await node.enter(await shop.createSale());
    const commit = node.postgres.holdRequest('deadline_ms":');
    const replies = times(10, () => node.purchase(buyer));
    const { release } = await commit;
    await expect.poll(async () => (await node.admin('{ status { inFlight } }')).status.inFlight).toBe(10);
    await release();
    expect(countBy((await replies).map(outcomeOf))).toEqual({ ORDER: 10 });
  });
});
