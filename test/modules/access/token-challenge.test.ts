import pg from 'pg';
import { describe, expect, it } from 'vitest';
import { countBy, newBuyer, outcomeOf, times } from '../../support/api.ts';
import { solveCaptcha } from '../../support/captcha.ts';
import { QUIZ } from '../../support/crowd.ts';
import { inMs, useShop } from '../../support/shop.ts';

const shop = useShop();

const FIELDS = 'state token challenge { __typename id kind prompt image proofOfWork waitMs notBefore }';
const documentOf = (kind, fields = FIELDS) =>
  `${kind} ($id: ID!) { purchaseAccess(saleId: $id) { ${fields} } }`;

const watch = (sale, buyer, node = shop.node) =>
  node.watch(documentOf('subscription'), { id: sale.id }, buyer.jwt);
const ask = async (sale, buyer, node = shop.node) =>
  (await node.ask(documentOf('query'), { id: sale.id }, buyer.jwt)).purchaseAccess;

async function firstGrant(feed) {
  await expect.poll(() => feed.last()?.state).toBe('GRANTED');
  return feed.events.find(({ token }) => token);
}
const subscribe = (sale, buyer, node) => firstGrant(watch(sale, buyer, node));

const buy = async (sale, buyer, { token, challenge }, answer, node = shop.node) =>
  outcomeOf(
    await node.purchase(buyer, {
      saleId: sale.id,
      token,
      challengeId: challenge.id,
      answer,
      lines: [{ itemId: sale.items[0].id }],
      idempotencyKey: 'first',
    }),
  );

/** Starts the sale once every feed has been told to wait. */
async function start(sale, feeds) {
  await expect.poll(() => feeds.every((feed) => feed.events.length > 0)).toBe(true);
  for (const { events } of feeds)
    expect(events).toEqual([{ state: 'WAITING_FOR_START', token: null, challenge: null }]);
  await shop.updateSale(sale, { startsAt: inMs(100) });
  return Promise.all(feeds.map(firstGrant));
}

describe('at the start', () => {
  it('each subscriber gets a picture of their own with the token, which any node can check', async () => {
    const other = await shop.addNode();
    const sale = await shop.createSale({ challenge: 'CAPTCHA', startsAt: inMs(600_000), stock: 20 });
    const buyers = await times(20, () => newBuyer());
    expect((await ask(sale, buyers[0])).challenge).toBeNull();
    const grants = await start(
      sale,
      buyers.map((buyer) => watch(sale, buyer)),
    );
    expect(new Set(grants.map(({ challenge }) => challenge.image)).size).toBe(20);

    const answers = await times(20, (n) => solveCaptcha(shop, sale, buyers[n], grants[n].challenge));
    const borrowed = { ...grants[0], challenge: grants[1].challenge };
    expect(await buy(sale, buyers[0], borrowed, answers[1])).toBe('INVALID_CHALLENGE');
    expect(countBy(await times(20, (n) => buy(sale, buyers[n], grants[n], answers[n], other)))).toEqual({
      ORDER: 20,
    });
  });

  it('subscriptions that were saved up get no more challenges than the rate limit allows', async () => {
    const node = await shop.addNode({ env: { FLASHGATE_RATE_LIMIT: '3' } });
    const sale = await shop.createSale({ ...QUIZ, startsAt: inMs(600_000) });
    const socket = node.connect((await newBuyer()).jwt);
    const grants = await start(
      sale,
      await times(8, () => socket.watch(documentOf('subscription'), { id: sale.id })),
    );
    expect(grants.filter(({ challenge }) => challenge)).toHaveLength(1);
  });

  it('a buyer who was blocked during the countdown gets only the token', async () => {
    const sale = await shop.createSale({ ...QUIZ, startsAt: inMs(600_000) });
    const buyers = await times(2, () => newBuyer());
    const feeds = buyers.map((buyer) => watch(sale, buyer));
    await expect.poll(() => feeds[0].events.length).toBe(1);
    await shop.node.admin('mutation ($ids: [ID!]!) { blockBuyers(buyerIds: $ids, reason: "test") }', {
      ids: [buyers[0].id],
    });
    expect((await start(sale, feeds)).map(({ challenge }) => challenge?.kind)).toEqual([undefined, 'QUIZ']);
    expect(await ask(sale, buyers[0])).toMatchObject({ state: 'GRANTED', challenge: null });
  });
});

describe.each([
  ['query', ask],
  ['subscription', subscribe],
])('the %s', (kind, get) => {
  const TOKEN_ALONE = { state: 'GRANTED', token: expect.any(String), challenge: null };

  it('gives a challenge that counts only from notBefore', async () => {
    const [sale, buyer] = [await shop.createSale({ ...QUIZ, minAnswerMs: 700 }), await newBuyer()];
    const access = await get(sale, buyer);
    expect(await buy(sale, buyer, access, '42')).toBe('TOO_FAST');
    await shop.reach(Date.parse(access.challenge.notBefore) + 5);
    expect(await buy(sale, buyer, access, '42')).toBe('ORDER');
  });

  it('gives none in a sale that has none, in a pause, or in the wait after a wrong answer', async () => {
    const buyer = await newBuyer();
    expect(await get(await shop.createSale(), buyer)).toEqual(TOKEN_ALONE);
    const sale = await shop.createSale({
      ...QUIZ,
      questions: [{ prompt: '?', answers: ['a'], choices: ['a', 'b'] }],
    });
    await shop.steer('pauseSale', sale);
    expect(await get(sale, buyer)).toEqual(TOKEN_ALONE);
    await shop.steer('resumeSale', sale);
    expect(await buy(sale, buyer, await get(sale, buyer), 'b')).toBe('WRONG_ANSWER');
    expect(await get(sale, buyer)).toEqual(TOKEN_ALONE);
  });

  it('shares the rate limit of requestChallenge', async () => {
    const node = await shop.addNode({ env: { FLASHGATE_RATE_LIMIT: '3' } });
    const [sale, buyer] = [await shop.createSale(QUIZ), await newBuyer()];
    await times(2, () => node.challenge(buyer, sale));
    expect((await get(sale, buyer, node)).challenge.kind).toBe('QUIZ');
    expect(await get(sale, buyer, node)).toEqual(TOKEN_ALONE);
    expect((await node.challenge(buyer, sale)).code).toBe('RATE_LIMITED');
  });

  it('takes one puzzle from the quota if the field is selected in any way, and otherwise none', async () => {
    const [sale, buyer] = [await shop.createSale({ challenge: 'PROOF_OF_WORK' }), await newBuyer()];
    const select = async (fields, fragment = '') => {
      const document = `${kind} ($id: ID!, $yes: Boolean! = true) {
        purchaseAccess(saleId: $id) { state token @include(if: $yes) ${fields} } } ${fragment}`;
      return kind === 'query'
        ? (await shop.node.ask(document, { id: sale.id }, buyer.jwt)).purchaseAccess
        : firstGrant(shop.node.watch(document, { id: sale.id }, buyer.jwt));
    };
    const fragment = 'fragment F on PurchaseAccess { ... { a: challenge { id } } }';
    await select('challenge: state');
    await select('challenge @skip(if: $yes) { id }');
    await select('...F @include(if: false)', fragment);
    expect((await select('...F @include(if: $yes)', fragment)).a.id).toBeTruthy();
    const { a, b } = await select('a: challenge { id } b: challenge @skip(if: false) { id }');
    expect(a.id).toBe(b.id);

    const asked = await times(9, () => shop.node.challenge(buyer, sale));
    expect(countBy(asked.map(({ kind, code }) => kind ?? code))).toEqual({
      PROOF_OF_WORK: 8,
      RATE_LIMITED: 1,
    });
    expect(await get(sale, buyer)).toEqual(TOKEN_ALONE);
  });
});

it('counts each alias of the query', async () => {
  const [sale, buyer] = [await shop.createSale({ challenge: 'PROOF_OF_WORK' }), await newBuyer()];
  const aliases = Array.from(
    { length: 12 },
    (_, n) => `a${n}: purchaseAccess(saleId: "${sale.id}") { token challenge { id } }`,
  );
  const replies = Object.values(await shop.node.ask(`{ ${aliases.join(' ')} }`, {}, buyer.jwt));
  expect(countBy(replies.map(({ token, challenge }) => [!!token, !!challenge]))).toEqual({
    'true,true': 10,
    'true,false': 2,
  });
});

it('renews a token without a new challenge', async () => {
  const node = await shop.addNode({ env: { FLASHGATE_TOKEN_SECONDS: '2' } });
  const feed = watch(await shop.createSale(QUIZ), await newBuyer(), node);
  await expect.poll(() => feed.events.length).toBeGreaterThan(1);
  expect(feed.events.slice(0, 2).map(({ state, challenge }) => [state, challenge?.kind])).toEqual([
    ['GRANTED', 'QUIZ'],
    ['GRANTED', undefined],
  ]);
});

it('gives a turn in a fair line no challenge', async () => {
  const [sale, buyer] = [await shop.createSale({ ...QUIZ, admission: 'FAIR_LINE' }), await newBuyer()];
  const { id } = await shop.node.challenge(buyer, sale);
  const input = { saleId: sale.id, lines: [{ itemId: sale.items[0].id }], challengeId: id, answer: '42' };
  await shop.node.ask(
    'mutation ($input: JoinLineInput!) { joinLine(input: $input) { __typename } }',
    { input },
    buyer.jwt,
  );
  for (const get of [subscribe, ask])
    expect(await get(sale, buyer)).toMatchObject({ state: 'GRANTED', challenge: null });
});

it('sends the token alone while the questions cannot be read', async () => {
  const [sale, buyer] = [await shop.createSale(QUIZ), await newBuyer()];
  const locker = new pg.Client(shop.databaseUrl);
  await locker.connect();
  await locker.query('BEGIN; LOCK questions');
  try {
    expect(await Promise.all([ask(sale, buyer), subscribe(sale, buyer)])).toMatchObject(
      Array(2).fill({ state: 'GRANTED', challenge: null }),
    );
  } finally {
    await locker.end();
  }
  expect((await ask(sale, buyer)).challenge.kind).toBe('QUIZ');
});
