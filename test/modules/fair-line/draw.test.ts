import { createHash } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { times } from '../../support/api.ts';
import { launch } from '../../support/command.ts';
import { drawOf, entrantOf, lineUp } from '../../support/line.ts';
import { inMs, useShop } from '../../support/shop.ts';

const shop = useShop({ FLASHGATE_RATE_LIMIT: '1000' });

const sha256 = (text) => createHash('sha256').update(text).digest('hex');
const uuidOf = (text) => sha256(text).slice(0, 32);
const createLine = () => shop.createSale({ admission: 'FAIR_LINE', stock: 1, startsAt: inMs(600_000) });

async function draw(sale) {
  await shop.updateSale(sale, { startsAt: inMs(0) });
  await expect.poll(async () => (await drawOf(shop.node, sale)).seed).not.toBeNull();
  return drawOf(shop.node, sale);
}

async function verify(sale, ...options) {
  const command = launch([
    process.execPath,
    'dist/src/cli/main.js',
    'verify-draw',
    shop.node.url,
    sale.id,
    ...options,
  ]);
  return [await command.exited, command.output.trim()];
}

describe('the draw', () => {
  it('gives ranks that are independent of arrival and of the number of tabs, over 150 seeded draws', async () => {
    const [draws, size] = [150, 4];
    const firsts = Array(size).fill(0);
    const ranks = Array.from({ length: size }, () => Array(size).fill(0));
    async function runDraw(n) {
      const sale = await createLine();
      const entrants = await times(size, () => entrantOf(shop.node, sale));
      // Seeds and tickets are fixed by giving each buyer the row of an earlier visit.
      await shop.sql(
        `WITH seeded AS (UPDATE sales SET draw_seed = $2 WHERE id = $1)
         INSERT INTO line_entries (ticket, sale_id, buyer_id, version, state, lines, place, joined_at, turn)
         SELECT unnest($3::uuid[]), $1, unnest($4::text[]), 1, 'LEFT', '[]', '', now(), 0`,
        [
          sale.id,
          uuidOf(`seed ${n}`),
          entrants.map((_, k) => uuidOf(`ticket ${n} ${k}`)),
          entrants.map(({ id }) => id),
        ],
      );
      const tickets = [];
      // They arrive in turn, and every second one joins from five tabs.
      for (const [k, entrant] of entrants.entries())
        tickets.push((await times(k % 2 ? 5 : 1, () => entrant.join()))[0].ticket);
      const drawn = (await draw(sale)).tickets;
      for (const [k, ticket] of tickets.entries()) ranks[k][drawn.indexOf(ticket)]++;
      const winner = tickets.indexOf(drawn[0]);
      await entrants[winner].reach('GRANTED');
      firsts[winner]++;
    }
    await times(10, async (lane) => {
      for (let n = lane; n < draws; n += 10) await runDraw(n);
    });

    const expected = draws / size;
    const chiSquared = ranks.flat().reduce((sum, count) => sum + (count - expected) ** 2 / expected, 0);
    // The 1% point for 9 degrees of freedom, scaled as each row is a permutation. Arrival order would give 1,800.
    expect((chiSquared * (size - 1)) / size).toBeLessThan(21.7);
    expect(Math.min(...firsts)).toBeGreaterThan(expected / 2);
  });

  it('shows only the hash until the start, and then can be recomputed by anyone', async () => {
    const sale = await createLine();
    const { seedHash } = (await shop.node.ask(`{ sale(id: "${sale.id}") { seedHash } }`)).sale;
    const [leaver, stayer, ...others] = await lineUp(shop.node, sale, Array(12).fill({}));
    await leaver.leave();
    expect(await drawOf(shop.node, sale)).toEqual({
      seedHash,
      seed: null,
      entrants: null,
      tickets: [],
      nextCursor: null,
    });
    expect(await verify(sale)).toEqual([2, expect.stringContaining(seedHash)]);

    const { seed, tickets } = await draw(sale);
    expect(sha256(seed)).toBe(seedHash);
    const theirs = await Promise.all(
      [stayer, ...others].map(async (entrant) => (await entrant.access()).ticket),
    );
    expect(tickets).toEqual(
      theirs.toSorted((a, b) => (sha256(`${seed}:${a}`) < sha256(`${seed}:${b}`) ? -1 : 1)),
    );

    await stayer.leave();
    await stayer.join();
    const { ticket: late } = await leaver.join();
    expect((await drawOf(await shop.addNode(), sale)).tickets).toEqual(tickets);
    expect(await verify(sale, '--seed-hash', seedHash, '--ticket', theirs[0])).toEqual([
      0,
      expect.stringMatching(
        `all 11 tickets.\nYour ticket was drawn number ${tickets.indexOf(theirs[0]) + 1}.`,
      ),
    ]);
    expect(await verify(sale, '--ticket', late)).toEqual([1, expect.stringContaining('not in the draw')]);
    expect(await verify(sale, '--seed-hash', sha256('other'))).toEqual([
      1,
      'The published hash is not the one that you noted.',
    ]);
  });

  it('is found out if someone was moved to the front, even on a later page', async () => {
    const [honest, rigged] = [await createLine(), await createLine()];
    await shop.sql(
      `INSERT INTO line_entries (ticket, sale_id, buyer_id, version, state, lines, lot, place, joined_at, turn)
       SELECT ticket, id, n, 1, 'LEFT', '[]', lot, lot, now(), 0
       FROM (SELECT *, gen_random_uuid() AS ticket FROM sales, generate_series(1, 5100) n WHERE id = ANY ($1) OFFSET 0) s,
         left(encode(sha256((draw_seed || ':' || ticket)::bytea), 'hex'), 32) lot`,
      [[honest.id, rigged.id]],
    );
    await shop.sql(
      "UPDATE line_entries SET lot = '0' WHERE lot = (SELECT max(lot) FROM line_entries WHERE sale_id = $1)",
      [rigged.id],
    );
    await Promise.all([draw(honest), draw(rigged)]);
    expect(await verify(honest)).toEqual([0, expect.stringContaining('all 5100 tickets')]);
    expect(await verify(rigged)).toEqual([1, 'The published order is not the one that the seed gives.']);
  });
});
