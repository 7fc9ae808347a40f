import { createRequire } from 'node:module';
import { describe, expect, it } from 'vitest';
import { pseudonymOf } from '../../../dist/src/infra/redis/pseudonym.js';
import { FairQueue } from '../../../dist/src/modules/challenges/fair-queue.js';
import { countBy, newBuyer, outcomeOf, times } from '../../support/api.ts';
import { solveCaptcha } from '../../support/captcha.ts';
import { QUIZ } from '../../support/crowd.ts';
import { inMs, useShop } from '../../support/shop.ts';

const shop = useShop({ FLASHGATE_RATE_LIMIT: '1000' });

async function setUp(input, node = shop.node) {
  const sale = await shop.createSale({ ...QUIZ, limitPerBuyer: 20, stock: 50, ...input });
  const buyer = await node.enter(sale);
  const answer = async (challenge, text, more) =>
    outcomeOf(
      await node.purchase(buyer, {
        challengeId: challenge.id,
        answer: text,
        idempotencyKey: crypto.randomUUID(),
        ...more,
      }),
    );
  return { sale, buyer, answer, deal: () => node.challenge(buyer, sale) };
}

const skipWait = (sale, buyer, misses) =>
  shop.redis.hset(
    `${shop.keyPrefix}{${sale.id}}:wrong`,
    pseudonymOf(buyer.id),
    `${misses} ${Date.now() - 3_600_000}`,
  );

describe('a quiz', () => {
  it('matches answers as people type them', async () => {
    const { answer, deal } = await setUp({
      questions: [{ prompt: 'Where?', answers: ['New York 5', 'Straße', '北京'] }],
    });
    for (const typed of [
      'new york 5',
      '  NEW   YORK 5\n',
      'Ｎｅｗ　Ｙｏｒｋ　５',
      'STRASSE',
      '\u3000北京\u200b',
    ]) {
      expect([typed, await answer(await deal(), typed)]).toEqual([typed, 'ORDER']);
    }
    for (const typed of ['New York', '', null])
      expect(await answer(await deal(), typed)).toBe('WRONG_ANSWER');
  });

  it('draws from the whole bank, shuffles the choices, and reveals no answer', async () => {
    const questions = [
      { prompt: 'Which?', answers: ['right'], choices: ['right', 'b', 'c'] },
      { prompt: 'What?', answers: ['secretword'] },
    ];
    const { sale } = await setUp({ questions });
    const dealt = await times(120, async () => {
      const buyer = await shop.node.enter(sale);
      return { buyer, challenge: await shop.node.challenge(buyer, sale) };
    });
    const [multiple, free] = ['Which?', 'What?'].map((prompt) =>
      dealt.filter(({ challenge }) => challenge.prompt === prompt),
    );
    expect(new Set(multiple.map(({ challenge }) => challenge.choices.indexOf('right')))).toEqual(
      new Set([0, 1, 2]),
    );
    expect(free[0].challenge.choices).toBeNull();
    expect(JSON.stringify(dealt)).not.toContain('secretword');
    for (const [{ buyer, challenge }, answer] of [
      [multiple[0], 'right'],
      [free[0], 'secretword'],
    ]) {
      expect(outcomeOf(await shop.node.purchase(buyer, { challengeId: challenge.id, answer }))).toBe('ORDER');
    }
    const bank = await shop.node.admin(`{ questions(saleId: "${sale.id}") { prompt answers choices } }`);
    expect(bank.questions).toEqual([questions[0], { ...questions[1], choices: null }]);
  });

  it('deals a buyer the same question until they get it wrong, which spends all that they were dealt', async () => {
    const questions = Array.from({ length: 500 }, (_, n) => ({ prompt: `${n}`, answers: [`${n}`] }));
    const { answer, deal } = await setUp({ questions });
    const prompts = new Set();
    for (let round = 0; round < 4; round++) {
      const [first, second] = [await deal(), await deal()];
      expect(second.prompt).toBe(first.prompt);
      expect([await answer(first, 'wrong'), await answer(second, second.prompt)]).toEqual([
        'WRONG_ANSWER',
        'INVALID_CHALLENGE',
      ]);
      prompts.add(first.prompt);
    }
    expect(prompts.size).toBeGreaterThan(1);
  });

  it('caps guessing at five wrong answers, on every node, and then makes the buyer wait', async () => {
    const other = await shop.addNode();
    const { sale, buyer, answer, deal } = await setUp();
    for (let guess = 0; guess < 5; guess++) expect(await answer(await deal(), 'wrong')).toBe('WRONG_ANSWER');
    const refusal = await other.challenge(buyer, sale);
    expect([refusal.code, refusal.retryAfterMs > 40_000]).toEqual(['RATE_LIMITED', true]);
    // As if the minute had passed.
    await shop.redis.hset(
      `${shop.keyPrefix}{${sale.id}}:wrong`,
      pseudonymOf(buyer.id),
      `5 ${Date.now() - 61_000}`,
    );
    expect(await answer(await deal(), 'wrong')).toBe('WRONG_ANSWER');
    expect((await deal()).retryAfterMs).toBeGreaterThan(100_000);
  });

  it.each([
    [['a'], ['a', 'b', 'c', 'd'], 60],
    [['A', 'b', 'not offered'], ['a', 'B', 'c', 'd'], 120],
    [['a'], [...'abcdefghij'], 24],
  ])(
    'makes a miss of %j among %j cost %i s on every node, and the next twice that',
    async (answers, choices, seconds) => {
      const other = await shop.addNode();
      const { sale, buyer, answer, deal } = await setUp({
        questions: [{ prompt: 'Which?', answers, choices }],
      });
      for (const misses of [1, 2]) {
        expect(await answer(await deal(), 'd')).toBe('WRONG_ANSWER');
        const { code, retryAfterMs } = await other.challenge(buyer, sale);
        expect([code, Math.round(retryAfterMs / 1000 / seconds)]).toEqual(['RATE_LIMITED', misses]);
        await skipWait(sale, buyer, misses);
      }
      expect(await answer(await deal(), 'a')).toBe('ORDER');
    },
  );

  it('makes a buyer wait for the question that they missed, and not for a mistyped one', async () => {
    const questions = [
      { prompt: 'Which?', answers: ['a'], choices: ['a', 'b', 'c', 'd'] },
      { prompt: 'What?', answers: ['a'] },
    ];
    const { sale } = await setUp({ questions });
    const endings = await times(40, async () => {
      const buyer = await shop.node.enter(sale);
      for (let misses = 0; misses < 3; misses++) {
        const { id, choices } = await shop.node.challenge(buyer, sale);
        await shop.node.purchase(buyer, { challengeId: id, answer: 'b' });
        const { retryAfterMs = 0 } = await shop.node.challenge(buyer, sale);
        expect(Math.round(retryAfterMs / 60_000)).toBe(choices ? 1 : 0);
        if (choices) return misses;
      }
    });
    expect(endings).toEqual(expect.arrayContaining([0, 1]));
  });

  it('lets a quarter of those who guess among four choices win at once, and gives the rest no second try', async () => {
    const choices = ['a', 'b', 'c', 'd'];
    const { sale } = await setUp({ questions: [{ prompt: 'Which?', answers: ['a'], choices }] });
    const endings = await times(60, async (n) => {
      const buyer = await shop.node.enter(sale);
      for (let guess = n; ; guess++) {
        const { id, code } = await shop.node.challenge(buyer, sale);
        const outcome =
          code ?? outcomeOf(await shop.node.purchase(buyer, { challengeId: id, answer: choices[guess % 4] }));
        if (outcome !== 'WRONG_ANSWER') return outcome;
      }
    });
    expect(countBy(endings)).toEqual({ ORDER: 15, RATE_LIMITED: 45 });
  });

  it('takes a corrected bank mid-sale, which voids the challenges dealt before', async () => {
    const { sale, answer, deal } = await setUp();
    const before = await deal();
    await shop.updateSale(sale, { questions: [{ prompt: 'Two and two?', answers: ['4'] }] });
    expect(await answer(before, '42')).toBe('INVALID_CHALLENGE');
    expect(await answer(await deal(), '4')).toBe('ORDER');
  });
});

describe('a challenge', () => {
  it('is dealt only while the sale is open', async () => {
    const { deal } = await setUp({ startsAt: inMs(600_000) });
    expect(outcomeOf(await deal())).toBe('NOT_OPEN');
  });

  it('is bound to its buyer and sale, and cannot be altered or left out', async () => {
    const [mine, elsewhere] = await times(2, () => setUp());
    const { id } = await mine.deal();
    const others = [
      await shop.node.challenge(await shop.node.enter(mine.sale), mine.sale),
      await shop.node.challenge(mine.buyer, elsewhere.sale),
      { id: `0${id}` },
      { id: `${id}.` },
      { id: null },
    ];
    for (const other of others) expect(await mine.answer(other, '42')).toBe('INVALID_CHALLENGE');
    expect(await mine.answer({ id }, '42')).toBe('ORDER');
  });

  it('is spent by a wrong answer, on every node', async () => {
    const other = await shop.addNode();
    const { buyer, answer, deal } = await setUp();
    const challenge = await deal();
    expect(await answer(challenge, '41')).toBe('WRONG_ANSWER');
    for (const guess of ['42', '43']) {
      expect(outcomeOf(await other.purchase(buyer, { challengeId: challenge.id, answer: guess }))).toBe(
        'INVALID_CHALLENGE',
      );
    }
  });

  it('allows one guess even when many are sent at once', async () => {
    const { answer, deal } = await setUp();
    const challenge = await deal();
    expect(countBy(await times(10, (guess) => answer(challenge, `${guess}`)))).toEqual({
      WRONG_ANSWER: 1,
      INVALID_CHALLENGE: 9,
    });
  });

  it('is spent by an order, also when raced or after Redis is emptied', async () => {
    const { answer, deal } = await setUp();
    const challenge = await deal();
    expect(countBy(await times(5, () => answer(challenge, '42')))).toEqual({
      ORDER: 1,
      INVALID_CHALLENGE: 4,
    });
    await shop.emptyRedis();
    expect(await answer(challenge, '42')).toBe('INVALID_CHALLENGE');
  });

  it('still counts when the chosen size has gone and the buyer picks another', async () => {
    const { sale, answer, deal } = await setUp({ stock: [0, 1] });
    const challenge = await deal();
    // Right or wrong, the refusal is the same, so it is no way to test answers.
    expect([await answer(challenge, '42'), await answer(challenge, 'wrong')]).toEqual([
      'SOLD_OUT',
      'SOLD_OUT',
    ]);
    expect(await answer(challenge, '42', { lines: [{ itemId: sale.items[1].id }] })).toBe('ORDER');
  });

  it('is not needed to repeat a purchase: spent, fresh, wrong or missing, the same order comes back', async () => {
    const { sale, buyer, deal } = await setUp();
    const spent = await deal();
    const order = await shop.node.purchase(buyer, { challengeId: spent.id, answer: '42' });
    const { token } = await shop.node.access(buyer, sale);
    for (const [challenge, answer] of [
      [spent, '42'],
      [await deal(), '42'],
      [await deal(), 'wrong'],
      [{}, null],
    ]) {
      expect(await shop.node.purchase(buyer, { token, challengeId: challenge.id, answer })).toEqual(order);
    }
    expect(await shop.orderIds(sale)).toEqual([order.id]);
  });

  it('refuses any answer before notBefore, without spending it', async () => {
    const { buyer, answer, deal } = await setUp({ minAnswerMs: 2000 });
    const challenge = await deal();
    const early = await shop.node.purchase(buyer, { challengeId: challenge.id, answer: 'wrong' });
    expect(early.code).toBe('TOO_FAST');
    expect(early.retryAfterMs).toBeLessThanOrEqual(challenge.waitMs);
    expect(await answer(challenge, '42')).toBe('TOO_FAST');
    await shop.reach(Date.parse(challenge.notBefore) + 5);
    expect(await answer(challenge, '42')).toBe('ORDER');
  });

  it('spreads buyers over the interval, by a draw that asking again does not change', async () => {
    const { sale, deal } = await setUp({ minAnswerMs: 10_000, answerSpreadMs: 60_000 });
    const range = (challenges) =>
      [Math.min, Math.max].map((pick) => pick(...challenges.map(({ waitMs }) => waitMs)));
    const [soonest, latest] = range([await deal(), await deal(), await deal()]);
    expect(latest - soonest).toBeLessThan(2000);
    const [first, last] = range(
      await times(60, async () => shop.node.challenge(await shop.node.enter(sale), sale)),
    );
    expect(first).toBeGreaterThan(8000);
    expect(last).toBeLessThanOrEqual(70_000);
    expect(last - first).toBeGreaterThan(30_000);
  });

  it('expires', async () => {
    const { answer, deal } = await setUp(
      {},
      await shop.addNode({ env: { FLASHGATE_CHALLENGE_SECONDS: '1' } }),
    );
    const challenge = await deal();
    await shop.reach(Date.parse(challenge.expiresAt) + 5);
    expect(await answer(challenge, '42')).toBe('INVALID_CHALLENGE');
  });
});

describe('a captcha', () => {
  const aliased = (sale, count) =>
    `mutation { ${Array.from({ length: count }, (_, n) => `c${n}: requestChallenge(saleId: "${sale.id}") { ... on Challenge { id } }`).join(' ')} }`;

  it('is pixels alone, and takes its characters in any case and spacing', async () => {
    const { sale, buyer, answer, deal } = await setUp({ challenge: 'CAPTCHA' });
    const [challenge, another] = [await deal(), await deal()];
    const text = await solveCaptcha(shop, sale, buyer, challenge);
    const [prefix, base64] = challenge.image.split(',');
    const png = Buffer.from(base64, 'base64');
    expect([prefix, png.toString('latin1', 1, 4)]).toEqual(['data:image/png;base64', 'PNG']);
    expect(JSON.stringify({ ...challenge, image: png.toString('latin1') })).not.toContain(text);
    expect(await answer(challenge, ` ${[...text.toLowerCase()].join(' ')} `)).toBe('ORDER');
    expect(await answer(another, text)).toBe('WRONG_ANSWER');
  });

  it('may be mistyped five times with no wait', async () => {
    const { answer, deal } = await setUp({ challenge: 'CAPTCHA' });
    for (let miss = 0; miss < 5; miss++) expect(await answer(await deal(), 'wrong')).toBe('WRONG_ANSWER');
    expect((await deal()).code).toBe('RATE_LIMITED');
  });

  it.each(['CAPTCHA', 'PROOF_OF_WORK'])(
    'is dealt ten times to a buyer over all nodes, then after growing waits: %s',
    async (challenge) => {
      const nodes = [shop.node, await shop.addNode()];
      const { sale, buyer, deal } = await setUp({ challenge, limitPerBuyer: 1 });
      for (let n = 0; n < 10; n++) expect((await nodes[n % 2].challenge(buyer, sale)).kind).toBe(challenge);
      const refusals = await times(20, (n) => nodes[n % 2].challenge(buyer, sale));
      expect(countBy(refusals.map(outcomeOf))).toEqual({ RATE_LIMITED: 20 });
      expect((await shop.node.challenge(await shop.node.enter(sale), sale)).kind).toBe(challenge);

      const { retryAfterMs } = await deal();
      expect(retryAfterMs).toBeLessThanOrEqual(5000);
      await shop.reach(inMs(retryAfterMs + 50));
      expect((await deal()).kind).toBe(challenge);
      expect((await deal()).retryAfterMs).toBeGreaterThan(5000);
    },
  );

  it('is drawn first for those who have had the fewest, who also push the others out of a full queue', async () => {
    const done = [];
    const queue = new FairQueue({
      maxBatch: 2,
      maxQueue: 3,
      run: async (jobs) => done.push(...jobs) && jobs,
    });
    const ranks = { running: 9, fifth: 4, third: 2, alsoThird: 2, first: 0, ninth: 8 };
    const results = await Promise.all(
      Object.entries(ranks).map(([job, rank]) => queue.add(job, rank).catch(() => 'refused')),
    );
    expect(done).toEqual(['running', 'first', 'third', 'alsoThird']);
    expect(results).toEqual(['running', 'refused', 'third', 'alsoThird', 'first', 'refused']);
  });

  it('is drawn for every other buyer while 600 accounts ask for several each', async () => {
    const { sale } = await setUp({ challenge: 'CAPTCHA' });
    const [scripts, people] = await Promise.all([600, 40].map((count) => times(count, () => newBuyer())));
    const flood = Promise.all(scripts.map(({ jwt }) => shop.node.ask(aliased(sale, 4), {}, jwt)));
    const dealt = await Promise.all(people.map((person) => shop.node.challenge(person, sale)));
    expect(countBy(dealt.map(({ kind }) => kind))).toEqual({ CAPTCHA: 40 });
    await flood;
  });

  it('is drawn off the event loop, so a purchase overtakes a queue of them', async () => {
    const { sale } = await setUp({ challenge: 'CAPTCHA' });
    const plain = await shop.node.enter(await shop.createSale());
    const buyers = await times(150, () => newBuyer());
    let drawn = 0;
    const drawing = times(150, (n) => shop.node.ask(aliased(sale, 5), {}, buyers[n].jwt).then(() => drawn++));
    expect(outcomeOf(await shop.node.purchase(plain))).toBe('ORDER');
    expect(drawn).toBeLessThan(150);
    await drawing;
    // Drawing on this thread would have needed the canvas library here.
    expect(
      Object.keys(createRequire(import.meta.url).cache).filter((path) => path.includes('@napi-rs/canvas')),
    ).toEqual([]);
  });
});
