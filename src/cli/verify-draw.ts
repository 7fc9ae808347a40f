import { isDeepStrictEqual } from 'node:util';
import { request } from '../client/api.js';
import { SetupError } from '../infra/errors.js';
import { hashOfSeed, lotOf } from '../modules/fair-line/index.js';

const PAGE =
  'query ($id: ID!, $after: String) { draw(saleId: $id, after: $after) { seedHash seed entrants tickets nextCursor } }';

interface DrawPage {
  seedHash: string;
  seed: string | null;
  entrants: number;
  tickets: string[];
  nextCursor: string | null;
}

export interface VerifyOptions {
  seedHash?: string;
  ticket?: string;
  list?: boolean;
}

async function download(url: string, id: string): Promise<DrawPage> {
  const pageAfter = async (after?: string): Promise<DrawPage> =>
    (await request<{ draw: DrawPage }>({ url, bearer: () => '' }, PAGE, { id, after })).draw;
  const draw = await pageAfter();
  for (let after = draw.nextCursor; after && draw.tickets.length <= draw.entrants; ) {
    const page = await pageAfter(after);
    draw.tickets.push(...page.tickets);
    after = page.tickets.length > 0 ? page.nextCursor : null;
  }
  return draw;
}

/** Recomputes a fair line's order from what its server shows to anyone. */
export async function verifyDraw(url: string, saleId: string, options: VerifyOptions): Promise<void> {
  const { seedHash, seed, entrants, tickets } = await download(url, saleId).catch((error: Error) => {
    throw new SetupError(error.message);
  });
  if (seed === null) {
    console.log(
      `There has been no draw. Note the seed's hash, so that you can verify the draw later:\n${seedHash}`,
    );
    process.exitCode = 2;
    return;
  }

  const lots = new Map(tickets.map((ticket) => [lotOf(seed, ticket), ticket]));
  const order = [...lots.keys()].sort().map((lot) => lots.get(lot) as string);
  const ticket = options.ticket?.trim().toLowerCase();
  const faults = Object.entries({
    'The seed does not have the published hash.': hashOfSeed(seed) !== seedHash,
    'The published hash is not the one that you noted.':
      (options.seedHash?.trim().toLowerCase() ?? seedHash) !== seedHash,
    [`There are ${order.length} different tickets, for ${entrants} entrants.`]: order.length !== entrants,
    'The published order is not the one that the seed gives.': !isDeepStrictEqual(order, tickets),
    'Your ticket is not in the draw. It includes only the buyers who were in the fair line at the start.':
      ticket && !order.includes(ticket),
  }).flatMap(([fault, applies]) => (applies ? fault : []));
  if (faults.length > 0) throw new SetupError(faults.join('\n'));

  if (options.list) for (const [index, drawn] of order.entries()) console.log(index + 1, drawn);
  console.log(`The seed has the hash ${seedHash}, and gives the published order of all ${entrants} tickets.`);
  if (ticket) console.log(`Your ticket was drawn number ${order.indexOf(ticket) + 1}.`);
}
