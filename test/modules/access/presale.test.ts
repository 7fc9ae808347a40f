import { EventEmitter } from 'node:events';
import { expect, it, onTestFinished } from 'vitest';
import { connectDatabase } from '../../../dist/src/infra/postgres/database.js';
import { Presales } from '../../../dist/src/modules/access/presales.js';
import { ACCESS, errorOf, newBuyer, outcomeOf, times } from '../../support/api.ts';
import { CREATE_SALE, inMs, useShop } from '../../support/shop.ts';

const shop = useShop({ FLASHGATE_RATE_LIMIT: '1000' });

const listChange = (verb) =>
  `mutation ($id: ID!, $buyerIds: [ID!]!) { result: ${verb}Presale(saleId: $id, buyerIds: $buyerIds) }`;
const changeList = (verb, sale, buyerIds) => shop.money.call(listChange(verb), { id: sale.id, buyerIds });

it('admits buyers by a claim, and shows the rule to the admin alone', async () => {
  const byValue = await shop.createSale({ presale: { claim: 'tier', values: ['gold', '7'] } });
  const byPresence = await shop.createSale({ presale: { claim: 'tier' } });
  const cases = [
    ['gold', 'GRANTED', 'GRANTED'],
    [['silver', 'gold'], 'GRANTED', 'GRANTED'],
    [7, 'GRANTED', 'GRANTED'],
    ['silver', 'NOT_ELIGIBLE', 'GRANTED'],
    ...['7', '7.0', ' gold ', '["silver","gold"]', '[silver, gold]'].map((tier) => [
      tier,
      'GRANTED',
      'GRANTED',
    ]),
    ['007', 'NOT_ELIGIBLE', 'GRANTED'],
    ...[
      false,
      'false',
      'False',
      0,
      '0',
      '0.0',
      '',
      ' ',
      [],
      '[]',
      ['0'],
      null,
      'null',
      'no',
      {},
      undefined,
    ].map((tier) => [tier, 'NOT_ELIGIBLE', 'NOT_ELIGIBLE']),
  ];
  for (const [tier, ...expected] of cases) {
    const buyer = await newBuyer(undefined, { claims: { tier } });
    expect([
      tier,
      (await shop.node.access(buyer, byValue)).state,
      (await shop.node.access(buyer, byPresence)).state,
    ]).toEqual([tier, ...expected]);
  }
  const query = `{ sale(id: "${byPresence.id}") { isPresale presale { claim } } }`;
  expect([await shop.node.ask(query), await shop.node.admin(query)]).toEqual(
    [null, { claim: 'tier' }].map((presale) => ({ sale: { isPresale: true, presale } })),
  );
});

it('takes a flag in any type, and never for the name of a person', async () => {
  const node = await shop.addNode({ env: { FLASHGATE_JWT_PERSON_CLAIM: 'member' } });
  const presale = await shop.createSale({ presale: { claim: 'member ', values: ['true'] } });
  const states = [true, 'true', 'True', 1, '1', false, 'false', 0].map(
    async (member) => (await node.access(await newBuyer(undefined, { claims: { member } }), presale)).state,
  );
  expect(await Promise.all(states)).toEqual([...Array(5).fill('GRANTED'), ...Array(3).fill('NOT_ELIGIBLE')]);

  const sale = await shop.createSale({ stock: 20 });
  const buyAs = async (member) => {
    const buyer = await newBuyer(undefined, { claims: { member } });
    const { token } = await node.access(buyer, sale);
    const lines = [{ itemId: sale.items[0].id }];
    return outcomeOf(await node.purchase(buyer, { saleId: sale.id, token, lines, idempotencyKey: 'k' }));
  };
  for (const flag of ['true', 'false', '0', 'null'])
    expect([flag, await buyAs(flag), await buyAs(flag)]).toEqual([flag, 'ORDER', 'ORDER']);
  expect([await buyAs(42), await buyAs('42')]).toEqual(['ORDER', 'LIMIT_REACHED']);
});

it('admits buyers on its list, and tells waiting ones on any node as the list and the rule change', async () => {
  const other = await shop.addNode();
  const sale = await shop.createSale({ presale: {}, startsAt: inMs(600_000) });
  const buyers = await times(2, () => newBuyer());
  const [guest, stranger] = buyers.map(({ jwt }) =>
    other.watch(`subscription ${ACCESS}`, { id: sale.id }, jwt),
  );
  const told = (feed) => expect.poll(() => feed.events.map(({ state }) => state).join(' '));
  await told(guest).toBe('NOT_ELIGIBLE');
  const crowd = Array.from({ length: 9999 }, (_, n) => `member-${n}`);
  for (let round = 0; round < 2; round++)
    expect(await changeList('addTo', sale, [...crowd, buyers[0].id])).toBe(10_000);
  await told(guest).toBe('NOT_ELIGIBLE WAITING_FOR_START');
  await shop.updateSale(sale, { startsAt: inMs(0) });
  await told(guest).toBe('NOT_ELIGIBLE WAITING_FOR_START GRANTED');

  const input = {
    saleId: sale.id,
    token: guest.last().token,
    lines: [{ itemId: sale.items[0].id }],
    idempotencyKey: 'k',
  };
  const order = await shop.node.purchase(buyers[0], input);
  expect(
    [order, await shop.node.purchase(buyers[1], input), await shop.node.challenge(buyers[1], sale)].map(
      outcomeOf,
    ),
  ).toEqual(['ORDER', 'NOT_ELIGIBLE', 'NOT_ELIGIBLE']);
  expect(await changeList('removeFrom', sale, [buyers[0].id])).toBe(9999);
  expect(await shop.node.purchase(buyers[0], input)).toEqual(order);
  expect(outcomeOf(await shop.node.purchase(buyers[0], { ...input, idempotencyKey: 'more' }))).toBe(
    'NOT_ELIGIBLE',
  );

  await shop.updateSale(sale, { presale: null });
  await told(stranger).toBe('NOT_ELIGIBLE GRANTED');
});

it('refuses a list for a sale that is open to all, and values with no claim', async () => {
  const reply = await shop.node.sendAsAdmin(listChange('addTo'), {
    id: (await shop.createSale()).id,
    buyerIds: ['a'],
  });
  expect(errorOf(reply).field).toBe('saleId');
  const input = await shop.saleInput({ presale: { values: ['gold'] } });
  expect(errorOf(await shop.node.sendAsAdmin(CREATE_SALE, { input })).field).toBe('input.presale.claim');
});

const idsFrom = (start, count) => Array.from({ length: count }, (_, n) => `member-${start + n}`);
const areAdmitted = (node, sale, ids) =>
  Promise.all(ids.map(async (id) => (await node.access(await newBuyer(id), sale)).state === 'GRANTED'));

it('sends nodes only what has changed in a list, an erasure included, and never counts the list', async () => {
  const node = await shop.addNode({ proxied: true });
  const sale = await shop.createSale({ presale: {} });
  for (const start of [0, 10_000]) await changeList('addTo', sale, idsFrom(start, 10_000));
  const ids = ['member-1', 'member-2', 'member-19999', 'late'];
  await expect.poll(() => areAdmitted(node, sale, ids)).toEqual([true, true, true, false]);

  // Behind Flashgate's back, so only a node that reads or counts the whole list again can notice.
  await shop.sql("DELETE FROM presale_buyers WHERE sale_id = $1 AND buyer_id = 'member-19999'", [sale.id]);
  expect(await changeList('addTo', sale, ['late', 'member-1'])).toBe(20_001);
  expect(await changeList('removeFrom', sale, ['member-1', 'nobody'])).toBe(20_000);
  await shop.node.admin('mutation { eraseBuyer(buyerId: "member-2") { alias } }');
  await expect.poll(() => areAdmitted(node, sale, ids)).toEqual([false, false, true, true]);
  expect(await changeList('addTo', sale, ['member-1'])).toBe(20_000);
  await expect.poll(() => areAdmitted(node, sale, ids)).toEqual([true, false, true, true]);
});

it('keeps its length and every copy right while two nodes change a list at once', async () => {
  const nodes = [shop.node, await shop.addNode()];
  const sale = await shop.createSale({ presale: {} });
  const ids = idsFrom(0, 12);
  await times(60, async (n) => {
    const node = nodes[n % 2];
    await node.admin(listChange(n % 3 ? 'addTo' : 'removeFrom'), {
      id: sale.id,
      buyerIds: idsFrom((n * 7) % 10, 3),
    });
    await areAdmitted(node, sale, ids.slice(0, 1));
  });
  const rows = await shop.sql('SELECT buyer_id FROM presale_buyers WHERE sale_id = $1', [sale.id]);
  expect(await changeList('removeFrom', sale, ['nobody'])).toBe(rows.length);
  for (const node of nodes)
    await expect
      .poll(() => areAdmitted(node, sale, ids))
      .toEqual(ids.map((id) => rows.some((row) => row.buyer_id === id)));
});

it('refuses a list that is too long, and empties a long record of removals without a node missing one', async () => {
  const other = await shop.addNode();
  const sale = await shop.createSale({ presale: {} });
  await changeList('addTo', sale, ['a', 'b', 'c']);
  const admitted = () => areAdmitted(other, sale, ['a', 'b', 'c', 'd']);
  await expect.poll(admitted).toEqual([true, true, true, false]);
  await changeList('removeFrom', sale, ['a']);
  await shop.sql('UPDATE presale_lists SET length = 1000000, removals = 100000 WHERE sale_id = $1', [
    sale.id,
  ]);
  expect(
    errorOf(await shop.node.sendAsAdmin(listChange('addTo'), { id: sale.id, buyerIds: ['d'] })).field,
  ).toBe('buyerIds');
  await changeList('removeFrom', sale, ['b']);
  expect(await shop.sql('SELECT FROM presale_removals WHERE sale_id = $1', [sale.id])).toEqual([]);
  await expect.poll(admitted).toEqual([false, false, true, false]);
});

it('drops its copy of a list when another Postgres takes over', async () => {
  const db = connectDatabase(shop.databaseUrl, { connections: 1, statementMs: 5000, byIndexOnly: true });
  onTestFinished(() => db.$disconnect());
  const primary = new EventEmitter();
  const presales = new Presales({ db, primary });
  const sale = await shop.createSale({ presale: {} });
  await changeList('addTo', sale, ['lost']);
  const admits = async () =>
    (await presales.allowlistOf({ id: sale.id, presale: {}, presaleVersion: 2 })).admits({ buyerId: 'lost' });
  expect(await admits()).toBe(true);
  await shop.sql('DELETE FROM presale_buyers WHERE sale_id = $1', [sale.id]);
  expect(await admits()).toBe(true);
  primary.emit('replaced');
  expect(await admits()).toBe(false);
});

it('finds a buyer by the primary key in a list that is newer than the statistics', async () => {
  const sale = await shop.createSale({ presale: {} });
  await shop.sql('ANALYZE presale_buyers');
  await changeList('addTo', sale, idsFrom(0, 10_000));
  const plan = await shop.sql(
    `EXPLAIN DELETE FROM presale_buyers WHERE sale_id = '${sale.id}' AND buyer_id = ANY ('{a,b,c}')`,
  );
  expect(JSON.stringify(plan)).toContain('presale_buyers_pkey');
});
