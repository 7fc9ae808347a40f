import { describe, expect, it } from 'vitest';
import { countBy, errorOf, outcomeOf, times } from '../../support/api.ts';
import { QUIZ } from '../../support/crowd.ts';
import { ADDRESS, expire, stateOf } from '../../support/money.ts';
import { inMs, useShop } from '../../support/shop.ts';

const shop = useShop({ FLASHGATE_TRUSTED_PROXIES: '127.0.0.1/32', FLASHGATE_JWT_PERSON_CLAIM: 'phone' });

const admin = async (field) => (await shop.node.admin(`mutation { result: ${field} }`)).result;

describe('clusters', () => {
  it('flag scripts and a shared front door, with reasons, and not people; their held orders can be cancelled', async () => {
    const sale = await shop.createSale({ ...QUIZ, stock: 100 });
    async function attempt(from, { thinkMs = 0, guesses = ['42'], line1 } = {}) {
      const buyer = await shop.node.enter(sale, undefined, { from });
      const SET = 'mutation ($address: AddressInput!) { setDefaultAddress(address: $address) { city } }';
      if (line1) await shop.node.ask(SET, { address: { ...ADDRESS, name: buyer.id, line1 } }, buyer.jwt);
      let order = null;
      for (const answer of guesses) {
        const { id } = await shop.node.challenge(buyer, sale);
        if (thinkMs) await shop.reach(inMs(thinkMs));
        order = await shop.node.purchase(buyer, { challengeId: id, answer });
      }
      return { buyer, order };
    }
    const bots = [];
    for (let n = 0; n < 12; n++) bots.push(await attempt('203.0.113.9'));
    for (let n = 0; n < 30; n++) await attempt(`198.51.100.${n}`);
    const [guesser] = await Promise.all([
      attempt('192.0.2.1', { thinkMs: 800, guesses: ['1', '2', '3'] }),
      times(3, (n) =>
        attempt(`2001:db8:${n}::1`, { thinkMs: 800, line1: ['7 Elm St.', '7 ELM ST', '７  elm-st'][n] }),
      ),
      times(8, (n) => attempt('192.0.1.1', { thinkMs: 800 + 200 * n, line1: `${n} Oak Road` })),
    ]);

    const flagged = async () =>
      (await shop.node.admin(`{ flaggedClusters(saleId: "${sale.id}") { kind key accounts reasons } }`))
        .flaggedClusters;
    const scripted = (accounts) =>
      expect.arrayContaining([
        expect.stringContaining(`${accounts} accounts share`),
        `${accounts} of ${accounts} answers came within 700 ms.`,
      ]);
    await expect.poll(flagged).toHaveLength(4);
    expect(await flagged()).toEqual(
      expect.arrayContaining([
        { kind: 'NETWORK', key: '198.51.100.0/24', accounts: 30, reasons: scripted(30) },
        { kind: 'ADDRESS', key: '203.0.113.9', accounts: 12, reasons: scripted(12) },
        {
          kind: 'DELIVERY_ADDRESS',
          key: expect.stringMatching(/^[0-9a-f]{32}$/),
          accounts: 3,
          reasons: ['3 accounts share this delivery address.'],
        },
        { kind: 'BUYER', key: guesser.buyer.id, accounts: 1, reasons: ['3 of 3 answers were wrong.'] },
      ]),
    );

    await shop.money.confirm(bots[0].order);
    const cancel = (kind, key) =>
      admin(`cancelClusterOrders(saleId: "${sale.id}", kind: ${kind}, key: "${key}")`);
    expect([
      await cancel('ADDRESS', '203.0.113.9'),
      await cancel('ADDRESS', '203.0.113.9'),
      await cancel('DELIVERY_ADDRESS', (await flagged()).find(({ kind }) => kind === 'DELIVERY_ADDRESS').key),
    ]).toEqual([11, 0, 3]);
    const mistaken = await shop.node.sendAsAdmin(
      `mutation { cancelClusterOrders(saleId: "${sale.id}", kind: NETWORK, key: "203.0.113.9") }`,
    );
    expect(errorOf(mistaken)).toMatchObject({ code: 'NOT_FOUND', field: 'key' });
    expect(await shop.remaining(sale)).toEqual([100 - 1 - 30 - 8]);

    await admin(`eraseBuyer(buyerId: "${guesser.buyer.id}") { alias }`);
    expect(await shop.sql('SELECT FROM sightings WHERE entries::text LIKE $1', ['%192.0.2.1%'])).toEqual([]);
  });

  it('count abandoned orders in a sale with no challenge, but not those paid late or cancelled by the shop', async () => {
    const sale = await shop.createSale({ maxAbandonedHolds: 10, stock: 50, limitPerBuyer: 5 });
    const endings = {
      cancel: (order, buyer) => shop.money.cancel(order, buyer),
      expire: (order) => expire(shop, order),
      expireAndClose: (order) => expire(shop, order).then(() => shop.money.cancel(order)),
      payLate: (order) => expire(shop, order).then(() => shop.money.confirm(order)),
      cancelAsShop: (order) => shop.money.cancel(order),
      keep: () => {},
    };
    async function account(from, names, line1) {
      const buyer = await shop.node.enter(sale, undefined, { from });
      for (const [index, name] of names.entries()) {
        const order = await shop.node.purchase(buyer, { idempotencyKey: `${index}` });
        if (line1) await shop.money.setAddress(order, { ...ADDRESS, line1 }, buyer);
        await endings[name](order, buyer);
      }
      return buyer;
    }
    const [repeater] = await Promise.all([
      account(undefined, ['cancel', 'expire', 'expireAndClose', 'keep']),
      account('192.0.2.1', ['payLate', 'cancelAsShop', 'cancel', 'cancel']),
      times(3, () => account('203.0.113.9', ['cancel'])),
      times(3, (n) => account(`198.51.100.${n}`, ['expire'])),
      times(2, (n) => account(`2001:db8:${n}::1`, ['cancel', 'cancel'], '7 Elm St')),
      times(7, (n) => account('192.0.1.1', [n < 3 ? 'cancel' : 'keep'])),
    ]);
    const flagged = async () =>
      (
        await shop.node.admin(`{ flaggedClusters(saleId: "${sale.id}") { kind key score reasons } }`)
      ).flaggedClusters.sort((a, b) => a.kind.localeCompare(b.kind));
    await expect.poll(flagged).toEqual(
      [
        ['ADDRESS', '203.0.113.9', '3 of 3'],
        ['BUYER', repeater.id, '3 of 4'],
        ['DELIVERY_ADDRESS', expect.any(String), '4 of 4'],
        ['NETWORK', '198.51.100.0/24', '3 of 3'],
      ].map(([kind, key, share]) => ({ kind, key, score: 30, reasons: [`${share} orders were abandoned.`] })),
    );
    expect(await admin(`cancelClusterOrders(saleId: "${sale.id}", kind: BUYER, key: "${repeater.id}")`)).toBe(
      1,
    );
  });

  it("rest on a bounded number of one buyer's attempts", async () => {
    const node = await shop.addNode({ env: { FLASHGATE_RATE_LIMIT: '1000' } });
    const sale = await shop.createSale({ ...QUIZ, minAnswerMs: 60_000 });
    const [noisy, last] = await times(2, () => node.enter(sale));
    for (const buyer of [...Array(70).fill(noisy), last]) {
      const { id } = await node.challenge(buyer, sale);
      await node.purchase(buyer, { challengeId: id, answer: '42', idempotencyKey: id });
    }
    const seen = async () =>
      (await shop.sql('SELECT entries FROM sightings WHERE sale_id = $1', [sale.id])).flatMap(({ entries }) =>
        entries.map(({ buyerId }) => buyerId),
      );
    await expect.poll(async () => countBy(await seen())).toEqual({ [noisy.id]: 50, [last.id]: 1 });
  });

  it('flag answers that are slow enough but all alike', async () => {
    const sale = await shop.createSale(QUIZ);
    const entries = (line, step) =>
      Array.from({ length: 8 }, (_, n) => ({
        buyerId: `${line}-${n}`,
        line,
        nonce: `${n}`,
        thinkMs: 3000 + step * n,
        lateMs: 1000 + step * n,
      }));
    await shop.sql('INSERT INTO sightings (sale_id, entries) VALUES ($1, $2)', [
      sale.id,
      JSON.stringify([...entries('192.0.2.7', 2), ...entries('192.0.2.8', 300)]),
    ]);
    const { flaggedClusters } = await shop.node.admin(
      `{ flaggedClusters(saleId: "${sale.id}") { key reasons } }`,
    );
    expect(flaggedClusters).toEqual([
      { key: '192.0.2.7', reasons: ['The timing of 8 answers differed by only about 5 ms.'] },
    ]);
  });
});

describe('blocks', () => {
  it('bar a buyer or a network within a second, on a node that hears no news, until they are lifted', async () => {
    const deaf = await shop.addNode({ proxied: true });
    const sale = await shop.createSale();
    const addresses = ['192.0.2.50', '203.0.113.77', '2001:db8:5:5::9', '203.0.114.1'];
    const buyers = await times(4, (index) => deaf.enter(sale, undefined, { from: addresses[index] }));
    const outcomes = () => times(4, async (index) => outcomeOf(await deaf.purchase(buyers[index])));
    const held = await shop.node.purchase(buyers[0]);
    deaf.redis.down();
    const targets = [
      `Buyers(buyerIds: ["${buyers[0].id}"])`,
      'Network(network: "203.0.113.5/24")',
      'Network(network: "2001:DB8:5:5::1")',
    ];
    for (const target of targets) expect(await admin(`block${target}`)).toBeTruthy();
    await shop.reach(inMs(1000));
    expect(await outcomes()).toEqual(['BLOCKED', 'BLOCKED', 'BLOCKED', 'ORDER']);
    expect([
      outcomeOf(await shop.node.challenge(buyers[1], sale)),
      stateOf(await shop.money.pay(buyers[0], held)),
    ]).toEqual(['BLOCKED', 'BLOCKED']);
    const { blocks } = await shop.node.admin('{ blocks { nodes { value } } }');
    expect(blocks.nodes.map(({ value }) => value)).toEqual([
      '2001:db8:5:5::/64',
      '203.0.113.0/24',
      buyers[0].id,
    ]);

    deaf.redis.up();
    for (const target of targets) expect(await admin(`unblock${target}`)).toBeTruthy();
    await expect.poll(outcomes, { interval: 400 }).toEqual(Array(4).fill('ORDER'));
  });

  it.each(['nonsense', '0.0.0.0/0', '10.0.0.0/33', '::/0', ''])('refuse the network %j', async (network) => {
    expect(
      errorOf(await shop.node.sendAsAdmin(`mutation { blockNetwork(network: "${network}") }`)).field,
    ).toBe('network');
  });
});

describe('a JWT claim that names the person', () => {
  const account = (sale, phone, id) => shop.node.enter(sale, id, { claims: { phone } });

  it('makes the limit apply across their accounts, on two nodes at once, and is not stored', async () => {
    const nodes = [shop.node, await shop.addNode()];
    const sale = await shop.createSale({ stock: 50, limitPerBuyer: 2 });
    const accounts = await times(20, () => account(sale, '+8613800000001'));
    const results = await times(20, (index) => nodes[index % 2].purchase(accounts[index]));
    expect(countBy(results.map(outcomeOf))).toEqual({ ORDER: 2, LIMIT_REACHED: 18 });
    expect(outcomeOf(await shop.node.purchase(await account(sale, '+8613800000002')))).toBe('ORDER');
    expect(JSON.stringify(await shop.sql('SELECT * FROM orders'))).not.toContain('13800000001');

    const order = results.find(({ id }) => id);
    await expire(shop, order);
    expect(outcomeOf(await shop.node.purchase(await account(sale, '+8613800000001')))).toBe('ORDER');
    expect((await shop.money.confirm(order)).reason).toBe('TOO_LATE');
    expect(await shop.money.problems(sale)).toEqual([]);
  });

  it('may be a list or an object, but a flag is nobody', async () => {
    const sale = await shop.createSale();
    for (const [phone, second] of [
      [['x'], 'LIMIT_REACHED'],
      [{ number: 'x' }, 'LIMIT_REACHED'],
      [true, 'ORDER'],
    ]) {
      const buy = async () => outcomeOf(await shop.node.purchase(await account(sale, phone)));
      expect([await buy(), await buy()]).toEqual(['ORDER', second]);
    }
  });

  it("does not lift the account's own limit when it changes, and is erased with the buyer", async () => {
    const sale = await shop.createSale();
    const id = crypto.randomUUID();
    const faces = await times(3, (index) => account(sale, [undefined, 'one', 'two'][index], id));
    const order = await shop.node.purchase(faces[1]);
    const again = await times(3, (index) => shop.node.purchase(faces[index], { idempotencyKey: `${index}` }));
    expect(countBy(again.map(outcomeOf))).toEqual({ LIMIT_REACHED: 3 });
    await shop.money.confirm(order);
    await shop.steer('endSale', sale);
    await admin(`eraseBuyer(buyerId: "${id}") { alias }`);
    expect(
      await shop.sql("SELECT FROM holdings WHERE sale_id = $1 AND buyer_id NOT LIKE 'erased-%'", [sale.id]),
    ).toEqual([]);
    expect(await shop.money.problems(sale)).toEqual([]);
  });
});
