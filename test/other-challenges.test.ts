import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { solveChallenge } from 'altcha-lib';
import { deriveKey } from 'altcha-lib/algorithms/pbkdf2';
import { describe, expect, it, onTestFinished } from 'vitest';
import { errorOf, outcomeOf, times } from './support/api.ts';
import { CREATE_SALE, useShop } from './support/shop.ts';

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

describe.each([
  ['TURNSTILE', 'timeout-or-duplicate'],
  ['HCAPTCHA', 'already-seen-response'],
])('%s', (kind, duplicateCode) => {
  /** siteverify: a form post of `secret` and `response`, answered in JSON, and each token is good once. */
  async function startProvider() {
    const provider = { secret: 'provider-secret', isDown: false, calls: 0 };
    const used = new Set();
    const server = createServer(async (request, response) => {
      provider.calls++;
      if (provider.isDown) return response.writeHead(502).end('<h1>Bad gateway</h1>');
      const form = new URLSearchParams(
        request.headers['content-type'].startsWith('application/x-www-form-urlencoded')
          ? await text(request)
          : '',
      );
      const token = form.get('response');
      const faults = [
        form.get('secret') !== provider.secret && 'invalid-input-secret',
        !token?.startsWith('human') && 'invalid-input-response',
        used.has(token) && duplicateCode,
      ].filter(Boolean);
      if (faults.length === 0) used.add(token);
      response.end(JSON.stringify({ success: faults.length === 0, 'error-codes': faults }));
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

  it('takes a token once, keeps its yes for a retry on any node, and costs the buyer nothing when the provider fails', async () => {
    const provider = await startProvider();
    const nodes = await times(2, () => shop.addNode({ env: provider.env }));
    const input = await shop.saleInput({ challenge: kind, limitPerBuyer: 5 });
    expect(errorOf(await shop.node.sendAsAdmin(CREATE_SALE, { input })).message).toContain(
      `FLASHGATE_${kind}_SECRET`,
    );
    const { createSale: sale } = await nodes[0].admin(CREATE_SALE, { input });
    const buyer = await nodes[0].enter(sale);
    const [answer, deal] = [answering(nodes[0], buyer), () => nodes[0].challenge(buyer, sale)];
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
      expect(await answer(challenge, 'human &=+1')).toBe('UNAVAILABLE');
    }
    provider.secret = 'provider-secret';
    expect(await answer(challenge, 'human &=+1', { idempotencyKey: 'k' })).toBe('ORDER');
    // Asked again, the provider would say no, and the buyer would lose a guess.
    const spare = await deal();
    expect(await answering(nodes[1], buyer)(challenge, 'human &=+1', { idempotencyKey: 'k' })).toBe('ORDER');
    expect(await answer(spare, 'human 2')).toBe('ORDER');
    expect(await answer(await deal(), 'human 2')).toBe('WRONG_ANSWER');
  });
});
