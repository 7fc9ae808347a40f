import { expect, it } from 'vitest';
import { ACCESS, errorOf, newBuyer, outcomeOf, times } from './support/api.ts';
import { CREATE_SALE, inMs, useShop } from './support/shop.ts';

const shop = useShop();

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
