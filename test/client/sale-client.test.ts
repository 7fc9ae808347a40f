import { describe, expect, it, onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import { allowanceOf, formatMoney, SaleClient } from '../../dist/src/client/index.js';
import { newBuyer } from '../support/api.ts';
import { QUIZ } from '../support/crowd.ts';
import { inMs, useShop } from '../support/shop.ts';

const shop = useShop();

const forward = async (url, headers, body) => {
  const response = await fetch(url, { method: 'POST', headers, body });
  return { status: response.status, text: await response.text() };
};
/** A `post` that lets `handle(send)` deal with the purchases. */
const onPurchase = (handle) => (url, headers, body) =>
  body.includes('mutation Purchase')
    ? handle(() => forward(url, headers, body))
    : forward(url, headers, body);
const refused = (code, retryAfterMs) => ({
  status: 200,
  text: JSON.stringify({ data: { result: { __typename: 'Refusal', code, retryAfterMs } } }),
});

function newStorage() {
  const items = new Map();
  return {
    items,
    getItem: (name) => items.get(name) ?? null,
    setItem: items.set.bind(items),
    removeItem: items.delete.bind(items),
  };
}

function open(sale, buyer, options) {
  const client = new SaleClient({
    url: shop.node.url,
    saleId: sale.id,
    bearer: buyer && (() => buyer.jwt),
    webSocketImpl: WebSocket,
    storage: newStorage(),
    httpOnly: Boolean(options?.post),
    ...options,
  });
  onTestFinished(() => client.close());
  return client;
}

async function setUp(input, options) {
  const [sale, buyer] = await Promise.all([shop.createSale(input), newBuyer()]);
  const linesOf = (index) => [{ itemId: sale.items[index].id, quantity: 1 }];
  return { sale, buyer, client: open(sale, buyer, options), lines: linesOf(0), linesOf };
}

describe('SaleClient', () => {
  it('follows stock, orders, the wallet and the allowance, and makes a second order only after the first', async () => {
    const { sale, buyer, client, lines } = await setUp({ limitPerBuyer: 3 });
    await shop.money.credit(buyer, 700);
    const [first, twin] = await Promise.all([client.buy({ lines }), client.buy({ lines })]);
    const second = await client.buy({ lines });
    expect([twin.id, await shop.orderIds(sale)]).toEqual([first.id, [first.id, second.id]]);
    expect((await client.pay(first.id)).status).toBe('PAID');
    expect((await client.pay(second.id)).code).toBe('INSUFFICIENT_BALANCE');
    await expect
      .poll(() => client.current)
      .toMatchObject({
        connection: 'LIVE',
        balance: 200,
        sale: { items: [{ remaining: 8 }] },
        orders: [{ status: 'HELD' }, { status: 'PAID' }],
      });
    await shop.money.refund(first);
    await expect.poll(() => [client.current.balance, allowanceOf(client.current)]).toEqual([700, 2]);
  });

  it('places one order between two devices that chose differently', async () => {
    const { sale, buyer, client, linesOf } = await setUp({ stock: [5, 5], limitPerBuyer: 5 });
    const results = await Promise.all(
      [client, open(sale, buyer)].map((each, index) => each.buy({ lines: linesOf(index) })),
    );
    expect(results.map((result) => result.code ?? result.status).sort()).toEqual(['HELD', 'KEY_REUSED']);
    expect(await shop.orderIds(sale)).toHaveLength(1);
  });

  it.each([
    ['the same item', 0],
    ['another item', 1],
  ])('buys %s when it has not yet heard of a cancelled order', async (_, index) => {
    const { sale, buyer, client, linesOf } = await setUp({ stock: [5, 5], limitPerBuyer: 5 });
    const cancelled = await client.cancel((await client.buy({ lines: linesOf(0) })).id);
    const buyAtOnce = () => open(sale, buyer).buy({ lines: linesOf(index) });
    const order = await buyAtOnce();
    expect([order.status, (await buyAtOnce()).id]).toEqual(['HELD', order.id]);
    expect(await shop.orderIds(sale)).toEqual([cancelled.id, order.id]);
  });

  it('does not order again when its own order is cancelled while the reply is lost', async () => {
    let isFirst = true;
    const post = onPurchase(async (send) => {
      if (!isFirst) return send();
      isFirst = false;
      await client.cancel(JSON.parse((await send()).text).data.result.id);
      return refused('OUTCOME_UNKNOWN', 1);
    });
    const { sale, client, lines } = await setUp({}, { post });
    const order = await client.buy({ lines });
    expect([order.status, await shop.orderIds(sale)]).toEqual(['CANCELLED', [order.id]]);
  });

  it('makes no second order when called again after OUTCOME_UNKNOWN, though the first has shown up', async () => {
    let isLosing = true;
    let placed: Promise<unknown>;
    const post = onPurchase(async (send) => {
      if (!isLosing) return send();
      placed ??= send();
      await placed;
      return refused('OUTCOME_UNKNOWN', 1);
    });
    const { sale, client, lines } = await setUp({ limitPerBuyer: 5 }, { post });
    expect((await client.buy({ lines })).code).toBe('OUTCOME_UNKNOWN');
    await expect.poll(() => client.current.orders).toHaveLength(1);
    isLosing = false;
    const order = await client.buy({ lines });
    expect([order.id, await shop.orderIds(sale)]).toEqual([client.current.orders[0].id, [order.id]]);
    expect((await client.buy({ lines })).id).not.toBe(order.id);
  });

  it('does not ask for an item that went while its buyer was answering', async () => {
    let purchases = 0;
    const post = onPurchase((send) => ++purchases && send());
    const { sale, client, lines, linesOf } = await setUp({ ...QUIZ, stock: [1, 1] }, { post });
    await expect.poll(() => client.current.connection).toBe('LIVE');
    const solve = async () => {
      await shop.adjustStock(sale.items[0], -1);
      await expect.poll(() => client.current.sale.items[0].availability).toBe('SOLD_OUT');
      return '42';
    };
    expect([(await client.buy({ lines, solve })).code, purchases]).toEqual(['SOLD_OUT', 0]);
    expect([(await client.buy({ lines: linesOf(1), solve })).status, purchases]).toEqual(['HELD', 1]);
  });

  it('waits as long as it is told, and reports an open outcome until it is settled', async () => {
    const sentAtMs = [];
    const replies = [
      refused('RATE_LIMITED', 300),
      refused('OUTCOME_UNKNOWN', 300),
      refused('UNAVAILABLE', 50),
    ];
    const post = onPurchase((send) => sentAtMs.push(performance.now()) && (replies.shift() ?? send()));
    const { client, lines } = await setUp({ stock: 0 }, { post });
    const causes = [];
    const result = await client.buy({ lines, onProgress: ({ cause }) => cause && causes.push(cause) });
    expect([result.code, causes]).toEqual([
      'SOLD_OUT',
      ['RATE_LIMITED', 'OUTCOME_UNKNOWN', 'OUTCOME_UNKNOWN'],
    ]);
    expect(sentAtMs[1] - sentAtMs[0]).toBeGreaterThan(295);
  });

  it("resumes a purchase that was cut off for its own buyer, and never for the computer's next one", async () => {
    const storage = newStorage();
    const { sale, buyer, client, lines } = await setUp(
      {},
      { storage, post: onPurchase(() => new Promise(() => {})) },
    );
    client.buy({ lines });
    await expect.poll(() => storage.items.size).toBe(1);
    client.close();
    expect([...storage.items.values()].join()).not.toContain(buyer.jwt);

    const answers = [];
    const post = onPurchase(async (send) => answers[answers.push(await send()) - 1]);
    const stranger = open(sale, await newBuyer(), { storage, post });
    await expect.poll(() => answers[0]?.text).toContain('INVALID_TOKEN');
    stranger.close();
    await expect(stranger.resumed).rejects.toThrow();
    const order = await open(sale, buyer, { storage }).resumed;
    expect([await shop.orderIds(sale), storage.items.size]).toEqual([[order.id], 0]);
  });

  it('asks for its token when the socket has gone dead across the start', async () => {
    let socket: WebSocket;
    class Kept extends WebSocket {
      constructor(...args) {
        super(...args);
        socket = this;
      }
    }
    const { sale, client } = await setUp({ startsAt: inMs(600_000) }, { webSocketImpl: Kept });
    await expect
      .poll(() => [client.current.access?.state, client.current.connection])
      .toEqual(['WAITING_FOR_START', 'LIVE']);
    const { onmessage } = socket;
    socket.onmessage = (event) => event.data.includes('GRANTED') || onmessage(event);
    await shop.updateSale(sale, { startsAt: inMs(0) });
    await expect.poll(() => client.current.access.state).toBe('GRANTED');
  });

  it('buys though storage is forbidden', async () => {
    const forbid = () => {
      throw new Error('Forbidden');
    };
    const { client, lines } = await setUp(
      {},
      { storage: { getItem: forbid, setItem: forbid, removeItem: forbid } },
    );
    expect((await client.buy({ lines })).status).toBe('HELD');
  });

  it('can be called off before the start and during the challenge, and then buys nothing', async () => {
    const { sale, client, lines } = await setUp({ ...QUIZ, startsAt: inMs(600_000) });
    const [early, late] = [new AbortController(), new AbortController()];
    const waiting = client.buy({ lines, solve: () => '42', signal: early.signal });
    early.abort(new Error('Early'));
    await expect(waiting).rejects.toThrow('Early');
    await shop.updateSale(sale, { startsAt: inMs(0) });
    const solve = () => new Promise(() => late.abort(new Error('Late')));
    await expect(client.buy({ lines, solve, signal: late.signal })).rejects.toThrow('Late');
    expect([client.current.progress, await shop.orderIds(sale)]).toEqual([undefined, []]);
  });

  it('goes on showing the sale to a visitor with a bad sign-in, or none, and says what is wrong', async () => {
    const { sale, client, lines } = await setUp({}, { bearer: () => 'junk' });
    const visitor = open(sale);
    await expect.poll(() => client.current.error?.code).toBe('UNAUTHENTICATED');
    await shop.adjustStock(sale.items[0], 5);
    for (const each of [client, visitor]) {
      await expect.poll(() => each.current.sale?.items[0].remaining).toBe(15);
      await expect(each.buy({ lines })).rejects.toMatchObject({ code: 'UNAUTHENTICATED' });
    }
    const lost = open({ id: crypto.randomUUID() });
    await expect.poll(() => lost.current.error?.code).toBe('NOT_FOUND');
    expect(() => open(sale, undefined, { url: '/graphql' })).toThrow('url must start with');
  });
});

it("writes money with ISO 4217's decimals", () => {
  const written = ['USD', 'JPY', 'KWD', 'IDR'].map((currency) =>
    formatMoney(129_000, currency, 'en').replace(/\s/, ' '),
  );
  expect(written).toEqual(['$1,290.00', '¥129,000', 'KWD 129.000', 'IDR 1,290.00']);
});
