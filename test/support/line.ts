import { expect } from 'vitest';
import { newBuyer, REFUSAL } from './api.ts';

const STANDING = 'state token expiresAt position unitsLeft ticket lines { itemId quantity }';
const RESULT = `{ ... on PurchaseAccess { ${STANDING} } ${REFUSAL} }`;
export const JOIN = `mutation ($input: JoinLineInput!) { result: joinLine(input: $input) ${RESULT} }`;
const LEAVE = `mutation ($id: ID!) { result: leaveLine(saleId: $id) ${RESULT} }`;
const ACCESS = `($id: ID!) { result: purchaseAccess(saleId: $id) { ${STANDING} } }`;

/** One buyer's dealings with one line. `item` is an index into the sale's items. */
export async function entrantOf(node, sale, { id, claims } = {}) {
  const buyer = await newBuyer(id, { claims });
  const linesOf = ({ item = 0, quantity = 1, lines }) => lines ?? [{ itemId: sale.items[item].id, quantity }];
  const entrant = {
    ...buyer,
    join({ item, quantity, lines, on = node, ...proofs } = {}) {
      const input = { saleId: sale.id, lines: linesOf({ item, quantity, lines }), ...proofs };
      return on.money.call(JOIN, { input }, buyer.jwt);
    },
    leave: () => node.money.call(LEAVE, { id: sale.id }, buyer.jwt),
    access: (on = node) => on.money.call(`query ${ACCESS}`, { id: sale.id }, buyer.jwt),
    watch: (on = node) => on.watch(`subscription ${ACCESS}`, { id: sale.id }, buyer.jwt),
    /** Waits for the state, and gives the access. */
    async reach(state) {
      await expect.poll(async () => (await entrant.access()).state).toBe(state);
      return entrant.access();
    },
    buy: ({ token, lines }, idempotencyKey = 'first') =>
      node.purchase(buyer, { saleId: sale.id, token, lines, idempotencyKey }),
    buyInTurn: async () => entrant.buy(await entrant.reach('GRANTED')),
  };
  return entrant;
}

/** Buyers who join one after another, each with one of `wishes`. */
export async function lineUp(node, sale, wishes) {
  const entrants = [];
  for (const wish of wishes) {
    entrants.push(await entrantOf(node, sale));
    expect((await entrants.at(-1).join(wish)).code).toBeUndefined();
  }
  return entrants;
}

export const statesOf = async (entrants) =>
  (await Promise.all(entrants.map((entrant) => entrant.access()))).map(({ state }) => state);

export async function drawOf(node, sale) {
  const { draw } = await node.ask(
    `{ draw(saleId: "${sale.id}") { seedHash seed entrants tickets nextCursor } }`,
  );
  return draw;
}
