import { once } from 'node:events';
import { describe, expect, it, onTestFinished } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { Buyer } from '../../dist/src/client/buyer.js';
import { newBuyer } from '../support/api.ts';
import { endingsOf, gatherCrowd, QUIZ } from '../support/crowd.ts';
import { inMs, useShop } from '../support/shop.ts';

const shop = useShop();

async function setUp(input, options, node = shop.node) {
  const sale = await shop.createSale(input);
  const { jwt } = await newBuyer();
  const buyer = new Buyer({
    url: node.url,
    saleId: sale.id,
    bearer: () => jwt,
    webSocketImpl: WebSocket,
    ...options,
  });
  onTestFinished(() => buyer.close());
  return { sale, buyer, lines: [{ itemId: sale.items[0].id, quantity: 1 }] };
}

describe("the buyer's flow", () => {
  it('waits for the start and for notBefore, and asks again after a wrong answer', async () => {
    const { buyer, lines } = await setUp({ ...QUIZ, startsAt: inMs(500), minAnswerMs: 200 });
    const answers = ['41', '42'];
    expect(await buyer.buy({ idempotencyKey: 'k', lines, solve: () => answers.shift() })).toMatchObject({
      status: 'HELD',
      total: 500,
    });
    expect(answers).toEqual([]);
  });

  it('needs one round trip after the start, and asks for a new challenge if that one has grown old', async () => {
    const sent = [];
    class Noting extends WebSocket {
      send(text) {
        sent.push(...(/mutation (\w+)/.exec(text)?.slice(1) ?? []));
        super.send(text);
      }
    }
    const wish = { idempotencyKey: 'k', solve: () => '42' };
    const prompt = await setUp(
      { ...QUIZ, startsAt: inMs(1500), minAnswerMs: 200 },
      { webSocketImpl: Noting },
    );
    expect((await prompt.buyer.buy({ ...wish, lines: prompt.lines })).status).toBe('HELD');
    expect(sent.splice(0)).toEqual(['Purchase']);

    const node = await shop.addNode({ env: { FLASHGATE_CHALLENGE_SECONDS: '2' } });
    const late = await setUp({ ...QUIZ, startsAt: inMs(500) }, { webSocketImpl: Noting }, node);
    await late.buyer.access.until(({ token }) => token);
    await shop.reach(inMs(1100));
    expect((await late.buyer.buy({ ...wish, lines: late.lines })).status).toBe('HELD');
    expect(sent).toEqual(['RequestChallenge', 'Purchase']);
  });

  it('is dealt no challenge when it reconnects or arrives after the start', async () => {
    const [sockets, dealt] = [[], []];
    class Kept extends WebSocket {
      constructor(...args) {
        super(...args);
        sockets.push(this);
        this.on('message', (data) => data.includes('GRANTED') && dealt.push(data.includes('"prompt"')));
      }
    }
    await setUp({ ...QUIZ, startsAt: inMs(1000) }, { webSocketImpl: Kept });
    await expect.poll(() => dealt).toEqual([true]);
    sockets[0].terminate();
    await setUp(QUIZ, { webSocketImpl: Kept });
    await expect.poll(() => dealt).toEqual([true, false, false]);
  });

  it('keeps a solved challenge for another size', async () => {
    const { sale, buyer, lines } = await setUp({ ...QUIZ, stock: [0, 1] });
    const answers = ['42'];
    const solve = () => answers.shift();
    expect((await buyer.buy({ idempotencyKey: 'k', lines, solve })).code).toBe('SOLD_OUT');
    expect(
      (await buyer.buy({ idempotencyKey: 'k', lines: [{ itemId: sale.items[1].id, quantity: 1 }], solve }))
        .status,
    ).toBe('HELD');
  });

  it('finds its order when the reply was lost, even though the sale has since ended', async () => {
    let hasLost = false;
    const post = async (url, headers, body) => {
      const response = await fetch(url, { method: 'POST', headers, body });
      if (hasLost || !body.includes('mutation Purchase'))
        return { status: response.status, text: await response.text() };
      hasLost = true;
      await shop.steer('endSale', sale);
      throw new Error('The connection broke.');
    };
    const { sale, buyer, lines } = await setUp({ ...QUIZ, limitPerBuyer: 5 }, { post, httpOnly: true });
    const order = await buyer.buy({ idempotencyKey: 'k', lines, solve: () => '42' });
    expect(await shop.orderIds(sale)).toEqual([order.id]);
  });

  it('buys on its socket, and repeats the purchase over HTTP if the socket drops before the reply', async () => {
    const sent = [];
    let isBroken = false;
    class Dropping extends WebSocket {
      constructor(url, protocol) {
        super(isBroken ? `${url}/blocked` : url, protocol);
      }
      send(text) {
        if (text.includes('mutation Purchase')) sent.push(['socket', JSON.parse(text).payload.variables]);
        super.send(text);
      }
      emit(event, ...args) {
        isBroken ||= event === 'message' && String(args[0]).includes('"Order"');
        return isBroken && event === 'message' ? this.terminate() : super.emit(event, ...args);
      }
    }
    const post = async (url, headers, body) => {
      if (body.includes('mutation Purchase')) sent.push(['http', JSON.parse(body).variables]);
      return { status: 200, text: await (await fetch(url, { method: 'POST', headers, body })).text() };
    };
    const { sale, buyer, lines } = await setUp({ limitPerBuyer: 5 }, { webSocketImpl: Dropping, post });
    const causes = [];
    const onProgress = ({ cause }) => cause && causes.push(cause);
    const order = await buyer.buy({ idempotencyKey: 'k', lines, onProgress });
    expect([causes, await shop.orderIds(sale)]).toEqual([['OUTCOME_UNKNOWN'], [order.id]]);
    expect(sent).toEqual([
      ['socket', sent[0][1]],
      ['http', sent[0][1]],
    ]);
  });

  it('finds its order when it is asked again after the sale has ended, and no challenge is dealt', async () => {
    const { sale, buyer, lines } = await setUp(QUIZ);
    const wish = { idempotencyKey: 'k', lines, solve: () => '42' };
    const order = await buyer.buy(wish);
    await shop.steer('endSale', sale);
    expect(await buyer.buy(wish)).toEqual(order);
    expect((await buyer.buy({ ...wish, idempotencyKey: 'another' })).code).toBe('NOT_OPEN');
  });

  it("tries again after a gateway's own JSON, and polls past a socket that opens and stays silent", async () => {
    const silent = new WebSocketServer({ host: '127.0.0.1', port: 0 });
    await once(silent, 'listening');
    onTestFinished(() => silent.close());
    class Silent extends WebSocket {
      constructor(_url, protocol) {
        super(`ws://127.0.0.1:${silent.address().port}`, protocol);
      }
    }
    const gateway = [{ status: 429, text: '{"message":"Slow down"}' }];
    const post = async (url, headers, body) =>
      (body.includes('mutation') && gateway.pop()) || {
        status: 200,
        text: await (await fetch(url, { method: 'POST', headers, body })).text(),
      };
    const { buyer, lines } = await setUp({}, { webSocketImpl: Silent, post });
    expect((await buyer.buy({ idempotencyKey: 'k', lines })).status).toBe('HELD');
    expect(gateway).toEqual([]);
  });

  it('polls where sockets are blocked', async () => {
    class Blocked extends WebSocket {
      constructor(url, protocol) {
        super(url.replace('/graphql', '/blocked'), protocol);
      }
    }
    const { buyer, lines } = await setUp({ startsAt: inMs(500) }, { webSocketImpl: Blocked });
    expect((await buyer.buy({ idempotencyKey: 'k', lines })).status).toBe('HELD');
  });

  it('gets its token after the server restarts across the start', async () => {
    const node = await shop.addNode();
    const { sale, buyer, lines } = await setUp({ startsAt: inMs(600_000) }, {}, node);
    await buyer.access.until(({ state }) => state === 'WAITING_FOR_START');
    const order = buyer.buy({ idempotencyKey: 'k', lines });
    await node.stop();
    await shop.updateSale(sale, { startsAt: inMs(0) });
    await shop.addNode({ env: { PORT: new URL(node.url).port } });
    expect((await order).status).toBe('HELD');
  });

  it('joins a fair line with one answer, buys at its turn, and finds that order again without rejoining', async () => {
    const { sale, buyer, lines } = await setUp({
      ...QUIZ,
      admission: 'FAIR_LINE',
      startsAt: inMs(600_000),
      limitPerBuyer: 2,
    });
    const answers = ['41', '42'];
    const wish = { idempotencyKey: 'k', lines, solve: () => answers.shift() };
    const buying = buyer.buy(wish);
    await buyer.access.until(({ state }) => state === 'WAITING_FOR_START');
    await shop.updateSale(sale, { startsAt: inMs(0) });
    const order = await buying;
    await buyer.access.until(({ state }) => state === 'TURN_USED');
    expect([order.status, await buyer.buy(wish)]).toEqual(['HELD', order]);
    expect((await buyer.buy({ ...wish, idempotencyKey: 'another' })).code).toBe('INVALID_TOKEN');
    expect(await shop.orderIds(sale)).toEqual([order.id]);
  });

  it('gives a crowd in a fair line its orders, and tells the rest once those are paid', async () => {
    const sale = await shop.createSale({ ...QUIZ, admission: 'FAIR_LINE', stock: [3, 2] });
    const crowd = await gatherCrowd([shop.node], sale, 20, () => '42');
    const rushing = crowd.rush();
    await expect.poll(() => crowd.orders.length).toBe(5);
    await Promise.all([rushing, ...crowd.orders.map((order) => shop.money.confirm(order))]);
    expect(endingsOf(crowd)).toEqual({ ORDER: 5, SOLD_OUT: 15 });
  });

  it('fails with the reason when the sign-in is bad', async () => {
    const { buyer, lines } = await setUp({}, { bearer: () => 'junk' });
    await expect(buyer.buy({ idempotencyKey: 'k', lines })).rejects.toMatchObject({
      code: 'UNAUTHENTICATED',
    });
  });
});
