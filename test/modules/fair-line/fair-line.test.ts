import { describe, expect, it, onTestFinished } from 'vitest';
import { countBy, errorOf, outcomeOf, times } from '../../support/api.ts';
import { QUIZ } from '../../support/crowd.ts';
import { drawOf, entrantOf, JOIN, lineUp, statesOf } from '../../support/line.ts';
import { expire } from '../../support/money.ts';
import { listen } from '../../support/receiver.ts';
import { canProxyRedis, inMs, UPDATE_SALE, useShop } from '../../support/shop.ts';

const shop = useShop({
  FLASHGATE_RATE_LIMIT: '1000',
  FLASHGATE_JWT_PERSON_CLAIM: 'phone',
  FLASHGATE_WEBHOOK_ALLOWED_NETWORKS: '127.0.0.1/32',
});

const LATER = { startsAt: inMs(600_000) };
const createLine = (input) => shop.createSale({ admission: 'FAIR_LINE', stock: 1, ...input });
const start = (sale) => shop.updateSale(sale, { startsAt: inMs(0) });
const some = (count, wish = {}) => Array(count).fill(wish);
/** Brings the end of every turn forward, in place of waiting for it. */
const runOutTurns = (sale) =>
  shop.sql('UPDATE line_entries SET turn_ends_at = now() WHERE sale_id = $1 AND turn_ends_at IS NOT NULL', [
    sale.id,
  ]);

async function inDrawnOrder(sale, entrants) {
  await expect.poll(async () => (await drawOf(shop.node, sale)).seed).not.toBeNull();
  const { tickets } = await drawOf(shop.node, sale);
  const theirs = await Promise.all(entrants.map(async (entrant) => (await entrant.access()).ticket));
  return tickets.map((ticket) => entrants[theirs.indexOf(ticket)]);
}

describe('turns', () => {
  it('pass from 10 who walk away to the next 10, in order, and the last 10 are told when it is over', async () => {
    const other = await shop.addNode();
    const sale = await createLine({ ...LATER, stock: 10, turnSeconds: 3 });
    const joined = await lineUp(shop.node, sale, some(30));
    const feeds = new Map(joined.map((entrant) => [entrant, entrant.watch(other)]));
    const told = (group, field = 'state') => group.map((entrant) => feeds.get(entrant).last()?.[field]);
    await expect.poll(() => countBy(told(joined))).toEqual({ WAITING_FOR_START: 30 });
    await start(sale);

    const drawn = await inDrawnOrder(sale, joined);
    const [first, next, last] = [drawn.slice(0, 10), drawn.slice(10, 20), drawn.slice(20)];
    await expect.poll(() => told(first)).toEqual(some(10, 'GRANTED'));
    await shop.updateSale(sale, { turnSeconds: 600 });
    await expect.poll(() => told([...next, ...last], 'position')).toEqual(await times(20, (n) => n + 1));
    expect(told(last, 'unitsLeft')).toEqual(some(10, 10));

    await expect
      .poll(() => told(drawn))
      .toEqual([...some(10, 'TURN_MISSED'), ...some(10, 'GRANTED'), ...some(10, 'IN_LINE')]);
    const orders = await Promise.all(next.map((entrant) => entrant.buy(feeds.get(entrant).last())));
    expect(orders.map((order) => order.buyerId)).toEqual(next.map((entrant) => entrant.id));
    await expect.poll(() => told(next)).toEqual(some(10, 'TURN_USED'));
    await expect.poll(() => told(last, 'unitsLeft')).toEqual(some(10, 0));
    expect(told(last)).toEqual(some(10, 'IN_LINE'));

    for (const order of orders) await shop.money.confirm(order);
    await expect.poll(() => told(last)).toEqual(some(10, 'SOLD_OUT'));
    expect(
      (await shop.node.admin(`{ lineCounts(saleId: "${sale.id}") { waiting granted used missed left } }`))
        .lineCounts,
    ).toEqual({ waiting: 10, granted: 0, used: 10, missed: 10, left: 0 });
    await shop.steer('endSale', sale);
    await expect.poll(() => told(last)).toEqual(some(10, 'ENDED'));
    expect(
      await shop.check(
        sale,
        orders.map(({ id }) => id),
      ),
    ).toEqual([]);
  });

  it('reach the few takers of 7 sizes at once, behind 600 who want the eighth', async () => {
    const sale = await createLine({ stock: [0, ...some(7, 0)] });
    const crowd = await times(600, () => entrantOf(shop.node, sale));
    await Promise.all(crowd.map((entrant) => entrant.join()));
    const takers = await lineUp(shop.node, sale, await times(14, (n) => ({ item: 1 + (n % 7) })));
    await shop.steer('pauseSale', sale);
    for (const item of sale.items) await shop.adjustStock(item, 2);
    await shop.steer('resumeSale', sale);

    const orders = await Promise.all(takers.map((taker) => taker.buyInTurn()));
    expect(countBy(orders.map((order) => order.lines[0].sku))).toEqual(
      Object.fromEntries(sale.items.slice(1).map(({ sku }) => [sku, 2])),
    );
    expect(countBy(await statesOf(crowd))).toEqual({ GRANTED: 2, IN_LINE: 598 });
    expect(await shop.money.problems(sale)).toEqual([]);
  });

  it('go to the first whose whole wish is free, and units that are added go down the line', async () => {
    const sale = await createLine({ stock: [0, 0], limitPerBuyer: 3 });
    const both = { lines: sale.items.map(({ id }) => ({ itemId: id, quantity: 1 })) };
    const line = await lineUp(shop.node, sale, [{ quantity: 2 }, both, {}, {}]);
    expect(await statesOf(line)).toEqual(some(4, 'SOLD_OUT'));

    await shop.adjustStock(sale.items[0], 1);
    await expect.poll(() => statesOf(line)).toEqual(['SOLD_OUT', 'SOLD_OUT', 'GRANTED', 'IN_LINE']);
    await shop.adjustStock(sale.items[1], 1);
    await shop.adjustStock(sale.items[0], 3);
    await expect.poll(() => statesOf(line)).toEqual(['GRANTED', 'GRANTED', 'GRANTED', 'IN_LINE']);
    expect((await line[1].buyInTurn()).lines).toHaveLength(2);
    expect(await shop.remaining(sale)).toEqual([0, 0]);
    expect(await shop.money.problems(sale)).toEqual([]);
  });

  it('skip those who have been blocked, or taken off the list, since they joined', async () => {
    const sale = await createLine({ stock: 0, presale: {} });
    const line = await times(3, () => entrantOf(shop.node, sale));
    const ids = line.map(({ id }) => id);
    await shop.node.admin(
      `mutation { addToPresale(saleId: "${sale.id}", buyerIds: ${JSON.stringify(ids)}) }`,
    );
    for (const entrant of line) await entrant.join();
    await shop.node.admin(
      `mutation { blockBuyers(buyerIds: "${ids[0]}", reason: "bot") removeFromPresale(saleId: "${sale.id}", buyerIds: "${ids[1]}") }`,
    );
    await shop.adjustStock(sale.items[0], 1);
    expect(outcomeOf(await line[2].buyInTurn())).toBe('ORDER');
    expect(await statesOf(line)).toEqual(['NOT_IN_LINE', 'NOT_ELIGIBLE', 'TURN_USED']);
  });

  it('stay usable when a late payment comes for an earlier order of the same buyer', async () => {
    const sale = await createLine({ stock: [1, 1] });
    const [buyer] = await lineUp(shop.node, sale, some(1));
    const order = await buyer.buyInTurn();
    await expire(shop, order);
    await buyer.join({ item: 1 });
    const turn = await buyer.reach('GRANTED');
    expect((await shop.money.confirm(order)).reason).toBe('TOO_LATE');
    expect(outcomeOf(await buyer.buy(turn, 'second'))).toBe('ORDER');
  });

  it('start no faster than the cap', async () => {
    const sale = await createLine({ ...LATER, stock: 12, turnsPerSecond: 5 });
    const line = await lineUp(shop.node, sale, some(12));
    await start(sale);
    const ends = [];
    for (const entrant of await inDrawnOrder(sale, line))
      ends.push(Date.parse((await entrant.reach('GRANTED')).expiresAt));
    expect(ends).toEqual(ends.toSorted());
    expect(ends.at(-1) - ends[0]).toBeGreaterThanOrEqual(2000);
  });

  it('stand still during a pause, and give their units back when the sale ends', async () => {
    const sale = await createLine({ stock: 2, turnSeconds: 2 });
    const [first] = await lineUp(shop.node, sale, some(1));
    const turn = await first.reach('GRANTED');
    await shop.steer('pauseSale', sale);
    const [second] = await lineUp(shop.node, sale, some(1));
    await shop.updateSale(sale, { turnSeconds: 600 });
    await shop.reach(Date.parse(turn.expiresAt) + 300);
    expect(await statesOf([first, second])).toEqual(['GRANTED', 'IN_LINE']);
    expect(outcomeOf(await first.buy(turn))).toBe('NOT_OPEN');

    await shop.steer('resumeSale', sale);
    expect(outcomeOf(await first.buy(turn))).toBe('ORDER');
    await second.reach('GRANTED');
    await shop.steer('endSale', sale);
    await expect.poll(() => shop.remaining(sale)).toEqual([1]);
    expect(await shop.money.problems(sale)).toEqual([]);
  });

  it('buy just what was set aside, for just that buyer, also from a wallet', async () => {
    const sale = await createLine({ stock: [2, 2], limitPerBuyer: 2, checkout: 'PAY_FROM_WALLET' });
    const [buyer, other] = await lineUp(shop.node, sale, some(2));
    const turn = await buyer.reach('GRANTED');
    await other.reach('GRANTED');
    const refusals = [
      await other.buy(turn),
      await buyer.buy({ ...turn, lines: [{ itemId: sale.items[1].id }] }),
      await buyer.buy({ ...turn, lines: [{ itemId: sale.items[0].id, quantity: 2 }] }),
      await buyer.buy(turn),
      await buyer.join({ item: 1 }),
    ];
    expect(refusals.map(outcomeOf)).toEqual([
      ...some(3, 'INVALID_TOKEN'),
      'INSUFFICIENT_BALANCE',
      'TURN_UNDER_WAY',
    ]);

    await shop.money.credit(buyer, 5000);
    const results = await times(6, (n) => buyer.buy(turn, `key-${n % 3}`));
    expect(countBy(results.map(outcomeOf))).toEqual({ ORDER: 2, INVALID_TOKEN: 4 });
    expect(await shop.money.balance(buyer)).toBe(4500);
    expect(await shop.check(sale, [results.find((result) => result.id).id])).toEqual([]);
  });

  it('are announced by webhook, so that entrants need not stay online', async () => {
    const receiver = await listen();
    const added = await shop.money.call(
      `mutation { result: addWebhookEndpoint(url: "${receiver.url}", events: [TURN_GRANTED, TURN_MISSED]) { id secret } }`,
    );
    receiver.secret = added.secret;
    onTestFinished(() => shop.node.admin(`mutation { removeWebhookEndpoint(endpointId: "${added.id}") }`));
    const sale = await createLine({ turnSeconds: 1800 });
    const heard = () => receiver.received.filter(({ data }) => data.saleId === sale.id);
    const [first, second] = await lineUp(shop.node, sale, some(2));
    const { ticket, lines, expiresAt } = await first.reach('GRANTED');
    await expect
      .poll(heard)
      .toMatchObject([
        { type: 'turn.granted', data: { buyerId: first.id, ticket, lines, expiresAt, turn: 1 } },
      ]);

    await runOutTurns(sale);
    await expect
      .poll(() =>
        heard()
          .slice(1)
          .map(({ type, data }) => [type, data.buyerId])
          .sort(),
      )
      .toEqual([
        ['turn.granted', second.id],
        ['turn.missed', first.id],
      ]);
    expect(outcomeOf(await second.buyInTurn())).toBe('ORDER');
  });
});

describe('a place', () => {
  it('is one for each buyer and person, however many tabs, and lasts through restarts and the loss of Redis', async () => {
    const sale = await createLine();
    await lineUp(shop.node, sale, some(2));
    const doomed = await shop.addNode({ ownProcess: true });
    const buyer = await entrantOf(shop.node, sale, { claims: { phone: '1' } });
    const joins = await times(10, (n) => buyer.join({ on: n % 2 ? doomed : shop.node }));
    expect(new Set(joins.map(({ ticket }) => ticket)).size).toBe(1);
    const twin = await entrantOf(shop.node, sale, { claims: { phone: '1' } });
    expect((await twin.join()).code).toBe('LIMIT_REACHED');

    await doomed.kill('SIGKILL');
    await shop.emptyRedis();
    const feed = buyer.watch(await shop.addNode());
    await expect.poll(feed.last).toMatchObject({ state: 'IN_LINE', position: 2, ticket: joins[0].ticket });
  });

  it('shows at the first look after the start has been brought forward', async () => {
    const sale = await createLine({ ...LATER, stock: 0 });
    const [buyer] = await lineUp(shop.node, sale, some(1));
    await shop.updateSale(sale, { startsAt: inMs(-100) });
    expect(await statesOf([buyer])).toEqual(['SOLD_OUT']);
  });

  it('is kept on switching size, and is at the end after leaving', async () => {
    const sale = await createLine({ stock: [0, 1], hideCounts: true });
    const [early, holder, late] = await lineUp(shop.node, sale, [{ item: 0 }, { item: 1 }, { item: 1 }]);
    await holder.reach('GRANTED');
    expect(await statesOf([early])).toEqual(['SOLD_OUT']);
    expect(await early.join({ item: 1 })).toMatchObject({ state: 'IN_LINE', position: 1, unitsLeft: null });
    expect((await late.access()).position).toBe(2);

    expect([(await early.leave()).state, (await early.leave()).state]).toEqual(some(2, 'NOT_IN_LINE'));
    expect((await early.join({ item: 1 })).position).toBe(2);
    expect((await late.access()).position).toBe(1);
  });

  it('takes a right answer, before the start too, and the purchase takes no other', async () => {
    const sale = await createLine({ ...QUIZ, ...LATER });
    const buyer = await entrantOf(shop.node, sale);
    const deal = async () => (await shop.node.challenge(buyer, sale)).id;
    const spoiled = await deal();
    const refusals = [
      await buyer.join(),
      await buyer.join({ challengeId: spoiled, answer: '41' }),
      await buyer.join({ challengeId: spoiled, answer: '42' }),
    ];
    expect(refusals.map(outcomeOf)).toEqual(['INVALID_CHALLENGE', 'WRONG_ANSWER', 'INVALID_CHALLENGE']);
    const proofs = { challengeId: await deal(), answer: '42' };
    expect(await buyer.join(proofs)).toMatchObject({
      state: 'WAITING_FOR_START',
      token: null,
      position: null,
    });
    expect((await buyer.join(proofs)).state).toBe('WAITING_FOR_START');
    expect(await shop.sql('SELECT secret FROM sales WHERE id = $1', [sale.id])).toEqual([{ secret: null }]);

    await buyer.leave();
    expect((await buyer.join(proofs)).code).toBe('INVALID_CHALLENGE');
    await buyer.join({ challengeId: await deal(), answer: '42' });
    await start(sale);
    expect(outcomeOf(await buyer.buyInTurn())).toBe('ORDER');
    expect((await buyer.join({ challengeId: await deal(), answer: '42' })).code).toBe('LIMIT_REACHED');
  });

  it('is refused, with the cause, where it makes no sense', async () => {
    const join = async (sale, input) => {
      const { jwt } = await entrantOf(shop.node, sale);
      const reply = await shop.node.send(
        JOIN,
        { input: { saleId: sale.id, lines: [{ itemId: sale.items[0].id }], ...input } },
        jwt,
      );
      return reply.errors ? errorOf(reply).field : reply.data.result.code;
    };
    const sale = await createLine(LATER);
    expect(await join(await shop.createSale())).toBe('input.saleId');
    expect(await join(sale, { lines: [{ itemId: 'constructor' }] })).toBe('input.lines[0].itemId');
    expect(await join(sale, { lines: [{ itemId: sale.items[0].id, quantity: 2 }] })).toBe('LIMIT_REACHED');
    expect(await join(await createLine({ presale: {} }))).toBe('NOT_ELIGIBLE');

    await lineUp(shop.node, sale, some(1));
    const change = await shop.node.sendAsAdmin(UPDATE_SALE, {
      id: sale.id,
      input: { admission: 'FIRST_COME' },
    });
    expect(errorOf(change).message).toBe('input.admission cannot change while buyers are in line.');
    const items = [{ productId: sale.items[0].product.id, sku: 'RENAMED', price: 1, stock: 1 }];
    expect(
      errorOf(await shop.node.sendAsAdmin(UPDATE_SALE, { id: sale.id, input: { items } })).message,
    ).toContain('SKU-0');
    await shop.steer('endSale', sale);
    expect(await join(sale)).toBe('NOT_OPEN');
  });

  it("keeps an erased buyer's id until the sale ends, and their ticket for good", async () => {
    const sale = await createLine(LATER);
    const [buyer] = await lineUp(shop.node, sale, some(1));
    await start(sale);
    const { ticket } = await buyer.reach('GRANTED');
    const erase = () =>
      shop.money.call(`mutation { result: eraseBuyer(buyerId: "${buyer.id}") { idKeptBecause } }`);
    expect((await erase()).idKeptBecause).toHaveLength(1);
    await shop.steer('endSale', sale);
    expect((await erase()).idKeptBecause).toEqual([]);
    expect(await shop.sql('SELECT FROM line_entries WHERE buyer_id = $1', [buyer.id])).toEqual([]);
    expect((await drawOf(shop.node, sale)).tickets).toEqual([ticket]);
  });

  it.runIf(canProxyRedis)('is pushed with no store call for each waiting buyer', async () => {
    const node = await shop.addNode({ proxied: true, env: { FLASHGATE_ROLE: 'api' } });
    const sale = await createLine();
    const [holder] = await lineUp(shop.node, sale, some(1));
    const crowd = await times(300, () => entrantOf(shop.node, sale));
    await Promise.all(crowd.map((entrant) => entrant.join()));
    const feeds = crowd.map((entrant) => entrant.watch(node));
    const positions = () => new Set(feeds.flatMap((feed) => feed.last()?.position ?? []));
    await expect.poll(() => positions().size).toBe(300);

    node.postgres.forgetSent();
    node.redis.forgetSent();
    await holder.leave();
    await expect.poll(() => [positions().size, Math.max(...positions())]).toEqual([299, 299]);
    expect(node.postgres.timesSent(sale.id) + node.redis.timesSent(sale.id)).toBeLessThan(100);
  });
});

describe('histories', () => {
  it('refuses the old token of a buyer who left, after the next was granted, and after their own next turn', async () => {
    const sale = await createLine();
    const [first, second] = await lineUp(shop.node, sale, some(2));
    const old = await first.reach('GRANTED');
    await first.leave();
    await second.reach('GRANTED');
    expect(outcomeOf(await first.buy(old))).toBe('INVALID_TOKEN');

    await first.join();
    await runOutTurns(sale);
    const turn = await first.reach('GRANTED');
    expect(outcomeOf(await first.buy(old))).toBe('INVALID_TOKEN');
    expect(outcomeOf(await first.buy(turn))).toBe('ORDER');
  });

  it('refuses a purchase that was on its way when its turn was given up', async () => {
    const node = await shop.addNode({ proxied: true });
    const sale = await createLine();
    const [first, second] = await lineUp(shop.node, sale, some(2));
    const { token, lines } = await first.reach('GRANTED');
    const commit = node.postgres.holdRequest('deadline_ms":');
    const reply = node.purchase(first, { saleId: sale.id, token, lines, idempotencyKey: 'late' });
    const { release } = await commit;
    await first.leave();
    await second.reach('GRANTED');
    await release();
    expect(outcomeOf(await reply)).toBe('INVALID_TOKEN');
    expect(await shop.check(sale, [(await second.buyInTurn()).id])).toEqual([]);
  });

  it('refuses a second purchase with the old token after a cancellation, and the unit goes down the line', async () => {
    const sale = await createLine();
    const [first, second] = await lineUp(shop.node, sale, some(2));
    const turn = await first.reach('GRANTED');
    const order = await first.buy(turn);
    await shop.money.cancel(order, first);
    expect(outcomeOf(await first.buy(turn, 'again'))).toBe('INVALID_TOKEN');
    expect(await first.buy(turn)).toMatchObject({ id: order.id, status: 'CANCELLED' });
    expect(outcomeOf(await second.buyInTurn())).toBe('ORDER');
  });

  it('puts a join that was checked before the start, and commits after the shuffle, at the end', async () => {
    const node = await shop.addNode({ proxied: true, ownProcess: true, env: { FLASHGATE_ROLE: 'api' } });
    const sale = await createLine(LATER);
    const early = await lineUp(shop.node, sale, some(20));
    const straggler = await entrantOf(shop.node, sale);
    const commit = node.postgres.holdRequest('deadline_ms":');
    const reply = straggler.join({ on: node });
    const { release } = await commit;
    await start(sale);
    await (await inDrawnOrder(sale, early))[0].reach('GRANTED');
    await release();
    expect(await reply).toMatchObject({ state: 'IN_LINE', position: 20 });
    expect((await drawOf(node, sale)).entrants).toBe(20);
  });

  it('owes back a payment for an expired order while people wait, and the line keeps the unit', async () => {
    const sale = await createLine({ stock: [1, 1], limitPerBuyer: 2 });
    const buyers = await lineUp(shop.node, sale, [{ item: 0 }, { item: 1 }]);
    const [wanted, unwanted] = await Promise.all(buyers.map((buyer) => buyer.buyInTurn()));
    const [waiter] = await lineUp(shop.node, sale, some(1));
    await expire(shop, unwanted);
    expect((await shop.money.confirm(unwanted)).outcome).toBe('APPLIED');

    // Paused, so that the unit is free and not yet in a turn.
    await shop.steer('pauseSale', sale);
    await shop.sql("UPDATE orders SET pay_by = now() - interval '1 hour' WHERE id = $1", [wanted.id]);
    await expect.poll(() => shop.remaining(sale)).toEqual([1, 0]);
    expect(await shop.money.confirm(wanted)).toMatchObject({ outcome: 'OWED_BACK', reason: 'TOO_LATE' });
    await shop.steer('resumeSale', sale);
    expect(outcomeOf(await waiter.buyInTurn())).toBe('ORDER');
  });
});
