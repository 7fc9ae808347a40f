import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { solveChallenge } from 'altcha-lib';
import { deriveKey } from 'altcha-lib/algorithms/pbkdf2';
import { describe, expect, it, onTestFinished } from 'vitest';
import { errorOf, outcomeOf, times } from '../../support/api.ts';
import { CREATE_SALE, canProxyRedis, useShop } from '../../support/shop.ts';

const shop = useShop({ FLASHGATE_PROOF_OF_WORK_TRIES: '40' });

const answering = (node, buyer) => async (challenge, answer, more) =>
  outcomeOf(
    await node.purchase(buyer, {
      challengeId: challenge.id,
      answer,
      idempotencyKey: crypto.randomUUID(),
      ...more,
    }),
  );

describe('proof of work', () => {
  async function work({ proofOfWork }, change) {
    const challenge = JSON.parse(proofOfWork);
    return btoa(
      JSON.stringify({
        challenge,
        solution: { ...(await solveChallenge({ challenge, deriveKey })), ...change },
      }),
    );
  }

  it("takes ALTCHA's own solution once, and only for the challenge that it solves", async () => {
    const sale = await shop.createSale({ challenge: 'PROOF_OF_WORK', limitPerBuyer: 5 });
    const buyer = await shop.node.enter(sale);
    const [answer, deal] = [answering(shop.node, buyer), () => shop.node.challenge(buyer, sale)];
    const challenge = await deal();
    const solution = await work(challenge);
    expect([await answer(challenge, solution), await answer(challenge, solution)]).toEqual([
      'ORDER',
      'INVALID_CHALLENGE',
    ]);
    for (const forge of [
      () => solution,
      () => 'junk',
      () => btoa('null'),
      (fresh) => work(fresh, { derivedKey: '00'.repeat(32) }),
    ]) {
      const fresh = await deal();
      expect(await answer(fresh, await forge(fresh))).toBe('WRONG_ANSWER');
    }
  });

  it('stands in for a picture only where the sale allows', async () => {
    const sale = await shop.createSale({ challenge: 'CAPTCHA' });
    const buyer = await shop.node.enter(sale);
    const ask = () =>
      shop.node.send(
        `mutation { requestChallenge(saleId: "${sale.id}", proofOfWork: true) { ... on Challenge { id proofOfWork } } }`,
        {},
        buyer.jwt,
      );
    expect(errorOf(await ask()).field).toBe('proofOfWork');
    await shop.updateSale(sale, { allowProofOfWork: true });
    const challenge = (await ask()).data.requestChallenge;
    expect(await answering(shop.node, buyer)(challenge, await work(challenge))).toBe('ORDER');
  });
});

const UUID = /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/;
/** What a buyer is told when hCaptcha has spent their token and its yes is lost. */
const LOST = 'INVALID_CHALLENGE';
const solved = ({ cData }, name = 'human') => `${name}/${cData ?? ''}`;

describe.each([
  ['TURNSTILE', 'timeout-or-duplicate'],
  ['HCAPTCHA', 'already-seen-response'],
])('%s', (kind, duplicateCode) => {
  /**
   * siteverify: a form post of `secret` and `response`, answered in JSON, and each token is good once.
   * Turnstile also repeats a verdict for the same `idempotency_key`, and returns the widget's `cData`.
   */
  async function startProvider() {
    const provider = { secret: 'provider-secret', isDown: false, calls: 0 };
    const used = new Map();
    const server = createServer(async (request, response) => {
      provider.calls++;
      if (provider.isDown) return response.writeHead(502).end('<h1>Bad gateway</h1>');
      const form = new URLSearchParams(
        request.headers['content-type'].startsWith('application/x-www-form-urlencoded')
          ? await text(request)
          : '',
      );
      const token = form.get('response');
      const key = (kind === 'TURNSTILE' && UUID.exec(form.get('idempotency_key'))?.[0]) || Symbol();
      const faults = [
        form.get('secret') !== provider.secret && 'invalid-input-secret',
        !token?.startsWith('human') && 'invalid-input-response',
        (used.get(token) ?? key) !== key && duplicateCode,
      ].filter(Boolean);
      if (faults.length === 0) used.set(token, key);
      await provider.delay;
      if (provider.losesReplies) return response.destroy();
      const cdata = token?.split('/')[1];
      response.end(JSON.stringify({ success: faults.length === 0, 'error-codes': faults, cdata }));
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    const settings = {
      SITE_KEY: 'site-key',
      SECRET: provider.secret,
      VERIFY_URL: `http://127.0.0.1:${server.address().port}/siteverify`,
    };
    return Object.assign(provider, {
      env: Object.fromEntries(
        Object.entries(settings).map(([name, value]) => [`FLASHGATE_${kind}_${name}`, value]),
      ),
    });
  }

  const dealer = (node, buyer, sale) => async () =>
    (
      await node.ask(
        `mutation { requestChallenge(saleId: "${sale.id}") { ... on Challenge { id kind siteKey cData } } }`,
        {},
        buyer.jwt,
      )
    ).requestChallenge;

  async function openSale(provider, proxied = false) {
    const nodes = await times(2, () => shop.addNode({ env: provider.env, proxied }));
    const input = await shop.saleInput({ challenge: kind, limitPerBuyer: 5 });
    const { createSale: sale } = await nodes[0].admin(CREATE_SALE, { input });
    const buyer = await nodes[0].enter(sale);
    const [answer, answerElsewhere] = nodes.map((node) => answering(node, buyer));
    return { input, nodes, answer, answerElsewhere, deal: dealer(nodes[0], buyer, sale) };
  }

  it('takes a token once, keeps its yes for a retry on any node, and costs the buyer nothing when the provider fails', async () => {
    const provider = await startProvider();
    const { input, answer, answerElsewhere, deal } = await openSale(provider);
    expect(errorOf(await shop.node.sendAsAdmin(CREATE_SALE, { input })).message).toContain(
      `FLASHGATE_${kind}_SECRET`,
    );
    const spent = await deal();
    expect([await answer(spent, 'robot'), await answer(spent, 'robot 2'), provider.calls]).toEqual([
      'WRONG_ANSWER',
      'INVALID_CHALLENGE',
      1,
    ]);

    const challenge = await deal();
    expect(challenge).toMatchObject({ kind, siteKey: 'site-key' });
    for (const fault of [{ isDown: true }, { isDown: false, secret: 'rotated' }]) {
      Object.assign(provider, fault);
      expect(await answer(challenge, solved(challenge, 'human &=+1'))).toBe('UNAVAILABLE');
    }
    provider.secret = 'provider-secret';
    expect(await answer(challenge, solved(challenge, 'human &=+1'), { idempotencyKey: 'k' })).toBe('ORDER');
    // Asked again, the provider would say no, and the buyer would lose a guess.
    const spare = await deal();
    expect(await answerElsewhere(challenge, solved(challenge, 'human &=+1'), { idempotencyKey: 'k' })).toBe(
      'ORDER',
    );
    expect(await answer(spare, solved(spare))).toBe('ORDER');
    expect(await answer(await deal(), solved(spare))).toBe('WRONG_ANSWER');
  });

  it('places the order on a retry, when the provider accepts after the purchase has given up', async () => {
    const provider = await startProvider();
    const { answer, deal } = await openSale(provider);
    const challenge = await deal();
    let reply: () => void;
    provider.delay = new Promise((resolve) => (reply = resolve));
    expect(await answer(challenge, solved(challenge))).toBe('UNAVAILABLE');
    reply();
    expect([await answer(challenge, solved(challenge)), provider.calls]).toEqual(['ORDER', 1]);
  });

  it("counts no wrong answer on any node when the provider's yes is lost", async () => {
    const provider = await startProvider();
    const { answer, answerElsewhere, deal } = await openSale(provider);
    const [challenge, spare] = [await deal(), await deal()];
    provider.losesReplies = true;
    expect(await answer(challenge, solved(challenge))).toBe('UNAVAILABLE');
    provider.losesReplies = false;
    expect(await answerElsewhere(challenge, solved(challenge))).toBe(kind === 'TURNSTILE' ? 'ORDER' : LOST);
    // A wrong answer would have spent this one too.
    expect(await answer(spare, solved(spare, 'human 2'))).toBe('ORDER');
  });

  it.runIf(kind === 'TURNSTILE')('refuses a token from another page, sale or challenge', async () => {
    const provider = await startProvider();
    const [{ answer, deal }, other] = [await openSale(provider), await openSale(provider)];
    for (const elsewhere of [{}, { cData: 'newsletter' }, await other.deal(), await deal()])
      expect(await answer(await deal(), solved(elsewhere))).toBe('WRONG_ANSWER');
  });

  it.runIf(canProxyRedis).each(['down', 'silence'])(
    'goes on selling with Redis in the state %s',
    async (fault) => {
      const provider = await startProvider();
      const { nodes, answer, answerElsewhere, deal } = await openSale(provider, true);
      const [challenge, cutOff] = [await deal(), await deal()];
      for (const node of nodes) node.redis[fault]();
      for (const _repeat of [1, 2])
        expect(await answer(challenge, solved(challenge), { idempotencyKey: 'k' })).toBe('ORDER');
      expect(provider.calls).toBe(1);

      provider.losesReplies = true;
      expect(await answer(cutOff, solved(cutOff, 'human 2'))).toBe('UNAVAILABLE');
      provider.losesReplies = false;
      expect(await answerElsewhere(cutOff, solved(cutOff, 'human 2'))).toBe(
        kind === 'TURNSTILE' ? 'ORDER' : LOST,
      );
      expect(await answer(await deal(), 'robot')).toBe('WRONG_ANSWER');
    },
  );
});
