import { hash } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { LocalRateLimit } from '../../src/api/rate-limit/local-rate-limit.ts';
import { Batcher } from '../../src/infra/batcher.ts';
import { penaltyMsAfter } from '../../src/modules/challenges/penalty.ts';
import { Places } from '../../src/modules/fair-line/places.ts';
import { priceOf } from '../../src/modules/purchase/pricing.ts';
import { LeakyBucket } from '../../src/server/overload/leaky-bucket.ts';

describe('Batcher', () => {
  it('puts what arrives during one batch into the next, and fails an entry alone', async () => {
    const batches = [];
    const late = [];
    const batcher = new Batcher({
      maxBatch: 2,
      maxQueue: 10,
      async run(entries) {
        if (batches.push(entries) === 1) late.push(batcher.add(4));
        return entries.map((entry) => (entry === 2 ? new Error('two') : entry * 10));
      },
    });
    const results = await Promise.allSettled([1, 2, 3].map((entry) => batcher.add(entry)));
    expect(results.map(({ value, reason }) => value ?? reason.message)).toEqual([10, 'two', 30]);
    expect([await late[0], batches]).toEqual([
      40,
      [
        [1, 2],
        [3, 4],
      ],
    ]);
  });

  it('refuses an entry past its limit', async () => {
    const batcher = new Batcher({ maxBatch: 1, maxQueue: 1, run: async (entries) => entries });
    const first = batcher.add('first');
    await expect(batcher.add('second')).rejects.toThrow('queue is full');
    expect(await first).toBe('first');
  });
});

describe('priceOf', () => {
  const items = [
    { id: 'shoe', sku: 'S', price: 500 },
    { id: 'sticker', sku: 'K', price: 0 },
  ];
  const price = (checkout, ...lines) =>
    priceOf(
      { items, checkout },
      lines.map(([itemId, quantity]) => ({ itemId, quantity })),
    );

  it('adds the lines up, and holds the order unless it is free or a wallet pays', () => {
    expect(price('HOLD_THEN_PAY', ['shoe', 2], ['sticker', 3])).toMatchObject({
      units: 5,
      total: 1000,
      status: 'HELD',
    });
    expect(price('HOLD_THEN_PAY', ['sticker', 1]).status).toBe('PAID');
    expect(price('PAY_FROM_WALLET', ['shoe', 1]).status).toBe('PAID');
  });

  it('names a line whose item the sale lacks', () => {
    expect(price('HOLD_THEN_PAY', ['shoe', 1], ['hat', 1]).extensions.field).toBe('input.lines[1].itemId');
  });
});

it('the wait after a wrong answer grows with the chance of a guess, and spares four typing mistakes', () => {
  expect([[0.05], [0.25], [0.25, 0.25], [0, 0, 0, 0], [0, 0, 0, 0, 0]].map(penaltyMsAfter)).toEqual([
    12_000, 60_000, 120_000, 0, 60_000,
  ]);
});

it('Places counts as a plain filter does, through thousands of joins, moves and departures', () => {
  const digest = (text) => hash('md5', String(text));
  const entry = fc.record({
    ticket: fc.nat(6000).map(digest),
    state: fc.constantFrom('WAITING', 'WAITING', 'WAITING', 'GRANTED', 'LEFT'),
    lines: fc
      .subarray(['a', 'b'], { minLength: 1 })
      .map((ids) => ids.map((itemId) => ({ itemId, quantity: 2 }))),
    isLate: fc.boolean(),
  });
  const [places, all] = [new Places(), new Map()];
  const changes = fc.sample(entry, { seed: 7, numRuns: 12_000, unbiased: true });
  const departures = changes.map((change) => ({ ...change, state: 'USED' }));
  for (const [n, change] of [...changes, ...departures].entries()) {
    const place = change.isLate ? `z${String(n).padStart(20, '0')}` : digest(change.ticket);
    places.put({ ...change, place });
    all.set(change.ticket, { ...change, place });
    if (n % 100 > 0) continue;
    const ofItem = [...all.values()].filter(({ lines }) => lines[0].itemId === 'a');
    expect([places.entrants, places.countAhead('a', place), places.setAside('a')]).toEqual([
      all.size,
      ofItem.filter((other) => other.state === 'WAITING' && other.place < place).length,
      2 * ofItem.filter(({ state }) => state === 'GRANTED').length,
    ]);
  }
});

it('a LeakyBucket drains at its rate, and remembers no more than its size', () => {
  const bucket = new LeakyBucket(10, 100);
  bucket.add(500, 0);
  expect([bucket.levelAt(0), bucket.levelAt(4000), bucket.levelAt(20_000), bucket.waitMs(50, 0)]).toEqual([
    100, 60, 0, 5000,
  ]);
});

it("LocalRateLimit does not count a refused call against the buyer's address", () => {
  const limit = new LocalRateLimit({ perBuyer: 1, perAddress: 2 });
  const signs = ['a', 'a', 'a', 'b', 'c'].map((buyer) => Math.sign(limit.count([buyer, 'office'])));
  expect(signs).toEqual([0, 1, 1, 0, -1]);
});
