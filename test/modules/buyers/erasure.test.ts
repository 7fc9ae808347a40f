import { describe, expect, it } from 'vitest';
import { newBuyer, outcomeOf, times } from '../../support/api.ts';
import { QUIZ } from '../../support/crowd.ts';
import { entrantOf } from '../../support/line.ts';
import { ADDRESS, expire, heldOrder, SET_DEFAULT, stateOf } from '../../support/money.ts';
import { listen } from '../../support/receiver.ts';
import { useShop } from '../../support/shop.ts';

const shop = useShop({
  FLASHGATE_RATE_LIMIT: '1000',
  FLASHGATE_TRUSTED_PROXIES: '127.0.0.1/32',
  FLASHGATE_JWT_PERSON_CLAIM: 'phone',
  FLASHGATE_WEBHOOK_ALLOWED_NETWORKS: '127.0.0.1/32',
});

const erase = (buyer) => shop.money.erase(buyer);

/** Searches every column of every table, so that a new one is searched too. */
async function columnsWith(text) {
  const columns = await shop.sql(
    "SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_schema = 'public'",
  );
  const searches = columns.map(({ table_name: table, column_name: column, data_type: type }) => {
    const value = type === 'bytea' ? `encode("${column}", 'escape')` : `"${column}"::text`;
    return `SELECT '${table}.${column}' AS name FROM "${table}" WHERE strpos(${value}, $1) > 0`;
  });
  return (await shop.sql(`${searches.join(' UNION ')} ORDER BY name`, [text])).map(({ name }) => name);
}

const REDIS_READS = {
  none: () => '',
  string: (key) => shop.redis.get(key),
  hash: (key) => shop.redis.hgetall(key),
  list: (key) => shop.redis.lrange(key, 0, -1),
  set: (key) => shop.redis.smembers(key),
  zset: (key) => shop.redis.zrange(key, 0, -1),
};

/** Searches the name and the whole value of every key. */
async function redisKeysWith(text) {
  const found = [];
  for (const key of await shop.redisKeys()) {
    const value = await REDIS_READS[await shop.redis.type(key)](key);
    if (JSON.stringify([key, value]).includes(text)) found.push(key);
  }
  return found;
}

/** Has a buyer use every feature that could store their id, and then closes all their business. */
async function buyerWithHistory(id) {
  const { money, node } = shop;
  const claims = { phone: `phone-of-${id}` };
  const sale = await shop.createSale({ limitPerBuyer: 3, presale: {} });
  await node.admin(`mutation { addToPresale(saleId: "${sale.id}", buyerIds: ["${id}"]) }`);
  await expect.poll(async () => (await node.enter(sale, id)).input.token).toBeTruthy();
  const buyer = await node.enter(sale, id, { claims, from: '203.0.113.7' });
  await money.call(SET_DEFAULT, { address: ADDRESS }, buyer.jwt);
  await money.credit(buyer, 500, { key: `welcome-${id}` });
  await money.pay(buyer, await node.purchase(buyer, { idempotencyKey: `${id}-1` }));
  const order = await node.purchase(buyer, { idempotencyKey: `${id}-2` });
  await money.extend(order, 1, `short-${id}`);
  await money.extend(order, 1800, `long-${id}`);
  await money.confirm(order, { reference: `trade-${id}` });
  await money.refund(order, { key: `return-${id}` });

  const quiz = await shop.createSale(QUIZ);
  const guesser = await node.enter(quiz, id, { claims, from: '203.0.113.7' });
  const challenge = await node.challenge(guesser, quiz);
  expect(outcomeOf(await node.purchase(guesser, { challengeId: challenge.id, answer: '41' }))).toBe(
    'WRONG_ANSWER',
  );

  const line = await shop.createSale({ admission: 'FAIR_LINE', price: 0 });
  const entrant = await entrantOf(node, line, { id, claims });
  await entrant.join();
  await entrant.buyInTurn();
  for (const over of [sale, line]) await shop.steer('endSale', over);
  return { buyer, order };
}

describe('erasing a buyer', () => {
  it('removes addresses at once, and their id once nothing rests on it, with the books still adding up', async () => {
    const sale = await shop.createSale({ limitPerBuyer: 2 });
    const buyer = await shop.node.enter(sale, 'erase-me@example.com');
    await shop.money.call(SET_DEFAULT, { address: { ...ADDRESS, line1: 'Secret Lane' } }, buyer.jwt);
    await shop.money.credit(buyer, 600, { key: 'top-up' });
    const paid = await shop.node.purchase(buyer, { idempotencyKey: 'erase-me-1' });
    const held = await shop.node.purchase(buyer, { idempotencyKey: 'erase-me-2' });
    await shop.money.pay(buyer, paid);
    expect(await columnsWith('Secret Lane')).toHaveLength(2);

    expect(await erase(buyer)).toEqual({
      addressesErased: 2,
      alias: null,
      idKeptBecause: ['A sale that they ordered in has not ended.'],
    });
    expect(await columnsWith('Secret Lane')).toEqual([]);
    await shop.steer('endSale', sale);
    expect((await erase(buyer)).idKeptBecause).toEqual([
      'A wallet still holds money.',
      'An order is still held.',
    ]);
    await expire(shop, held);
    await shop.money.debit(buyer, 100);

    const { alias } = await erase(buyer);
    expect(await columnsWith('erase-me')).toEqual([]);
    expect(await shop.money.order(paid)).toMatchObject({
      buyerId: alias,
      status: 'PAID',
      total: 500,
      address: null,
    });
    expect(await erase(buyer)).toEqual({ addressesErased: 0, alias: null, idKeptBecause: [] });
    expect(await shop.money.problems()).toEqual([]);
    expect(await shop.money.credit(buyer, 600, { key: 'top-up' })).toEqual({ balance: 0 });
    expect((await shop.money.confirm(held)).reason).toBe('BUYER_ERASED');
    await shop.money.credit(buyer, 3);
    expect(await shop.money.debit(buyer, 2)).toEqual({ balance: 1 });
    expect(await shop.money.problems()).toEqual([]);
  });

  it('leaves the id in no column of Postgres, while repeated calls still change nothing', async () => {
    const receiver = await listen((response) => response.writeHead(500).end());
    const endpoint = await shop.money.call(
      `mutation { result: addWebhookEndpoint(url: "${receiver.url}") { id secret } }`,
    );
    receiver.secret = endpoint.secret;
    const id = 'customer-in-postgres';
    const { buyer, order } = await buyerWithHistory(id);
    await expect.poll(receiver.types).toContain('order.refunded');
    // From here on events stay in the outbox, as they do while no relay runs.
    await shop.sql("ALTER TABLE outbox ALTER due_at SET DEFAULT now() + interval '1 hour'");
    await shop.money
      .confirm(order, { reference: 'pi_again' })
      .then((owed) => shop.node.admin(`mutation { settlePayment(paymentId: "${owed.id}") { id } }`));
    await expect
      .poll(() => columnsWith(id))
      .toEqual([
        'default_addresses.buyer_id',
        'holdings.buyer_id',
        'ledger.idempotency_key',
        'line_entries.buyer_id',
        'orders.buyer_id',
        'orders.extensions',
        'orders.idempotency_key',
        'orders.refunds',
        'outbox.events',
        'payments.reference',
        'presale_buyers.buyer_id',
        'sightings.entries',
        'wallets.buyer_id',
      ]);
    const [{ person_id: person }] = await shop.sql('SELECT person_id FROM orders WHERE id = $1', [order.id]);

    expect((await erase(buyer)).idKeptBecause).toEqual([]);
    expect([await columnsWith(id), await columnsWith(person)]).toEqual([[], []]);

    const erased = await shop.money.order(order);
    expect(await shop.money.extend(order, 1800, `long-${id}`)).toEqual(erased);
    expect(await shop.money.refund(order, { key: `return-${id}` })).toEqual(erased);
    expect(await shop.money.confirm(order, { reference: `trade-${id}` })).toMatchObject({
      outcome: 'APPLIED',
      order: erased,
    });
    expect(await shop.money.credit(buyer, 500, { key: `welcome-${id}` })).toEqual({ balance: 0 });
    expect(
      await shop.money.call(`{ result: orders(paymentReference: "trade-${id}") { nodes { id } } }`),
    ).toEqual({ nodes: [{ id: order.id }] });
    expect(erased.payments[1].reference).toBe('pi_again');
    expect([await columnsWith(id), await shop.money.problems()]).toEqual([[], []]);

    await shop.sql('ALTER TABLE outbox ALTER due_at SET DEFAULT now(); UPDATE outbox SET due_at = now()');
    await expect.poll(receiver.types).toContain('payment.settled');
    await shop.node.admin(`mutation { removeWebhookEndpoint(endpointId: "${endpoint.id}") }`);
  });

  it('leaves the id in no key or value of Redis', async () => {
    const { buyer } = await buyerWithHistory('customer-in-redis');
    expect((await erase(buyer)).idKeptBecause).toEqual([]);
    expect(await redisKeysWith('gate')).not.toEqual([]);
    expect(await redisKeysWith(buyer.id)).toEqual([]);
  });

  it('reaches sightings that another node has not saved yet', async () => {
    const other = await shop.addNode();
    const sale = await shop.createSale(QUIZ);
    const guess = async () => {
      const buyer = await other.enter(sale);
      await other.purchase(buyer, { challengeId: (await other.challenge(buyer, sale)).id, answer: '41' });
      return buyer;
    };
    const erased = [];
    for (let round = 0; round < 5; round++) {
      erased.push(await guess());
      await erase(erased.at(-1));
    }
    const later = await guess();
    await expect.poll(() => columnsWith(later.id)).toEqual(['sightings.entries']);
    for (const { id } of erased) expect(await columnsWith(id)).toEqual([]);
  });

  it('says that a block keeps the id, and does not lift it', async () => {
    const { sale, buyer, order } = await heldOrder(shop);
    await shop.money.cancel(order);
    await shop.steer('endSale', sale);
    await shop.money.block(buyer);
    expect((await erase(buyer)).idKeptBecause).toEqual(['They are blocked.']);
    expect(await columnsWith(buyer.id)).toEqual(['blocks.value']);
    expect(outcomeOf(await shop.node.purchase(buyer))).toBe('BLOCKED');
    await shop.money.unblock(buyer);
    expect([(await erase(buyer)).idKeptBecause, await columnsWith(buyer.id)]).toEqual([[], []]);
  });

  it("says that a presale's values keep the id", async () => {
    const buyer = await newBuyer();
    const sale = await shop.createSale({ presale: { claim: 'sub', values: ['other', buyer.id] } });
    expect((await erase(buyer)).idKeptBecause).toEqual([
      `It is among the presale values of sale ${sale.id}.`,
    ]);
    await shop.steer('endSale', sale);
    await shop.updateSale(sale, { presale: { claim: 'sub', values: ['other'] } });
    expect([(await erase(buyer)).idKeptBecause, await columnsWith(buyer.id)]).toEqual([[], []]);
  });

  it('gives one alias when it is asked for several times at once', async () => {
    const buyer = await newBuyer();
    await shop.money.credit(buyer, 5);
    await shop.money.debit(buyer, 5);
    const erasures = await times(4, () => erase(buyer));
    expect(erasures.filter(({ alias }) => alias)).toHaveLength(1);
    expect(await columnsWith(buyer.id)).toEqual([]);
  });

  it('lists a later refund of their wallet payment as owed back', async () => {
    const { sale, buyer, order } = await heldOrder(shop);
    await shop.money.credit(buyer, 500);
    await shop.money.pay(buyer, order);
    await shop.steer('endSale', sale);
    const { alias } = await erase(buyer);
    const [refunded, repeat] = await times(2, () => shop.money.refund(order, { key: 'once' }));
    expect([stateOf(refunded), repeat]).toEqual(['REFUNDED', refunded]);
    expect(refunded.payments).toMatchObject([{ amount: 500, outcome: 'OWED_BACK', reason: 'WALLET_ERASED' }]);
    expect([await shop.money.balance({ id: alias }), await shop.money.problems()]).toEqual([0, []]);
  });

  it('opens the ledger to no change but the removal of a key', async () => {
    await shop.money.credit(await newBuyer(), 5);
    const columns = await shop.sql(
      "SELECT column_name FROM information_schema.columns WHERE table_name = 'ledger'",
    );
    for (const { column_name: column } of columns)
      await expect(shop.sql(`UPDATE ledger SET ${column} = ${column}`)).rejects.toThrow(/append-only/);
  });
});
