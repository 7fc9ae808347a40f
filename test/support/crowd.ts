import { onTestFinished } from 'vitest';
import { signBuyerJwt } from '../../dist/src/cli/rehearsal/buyer-jwt.js';
import { Crowd } from '../../dist/src/cli/rehearsal/crowd.js';
import { JWT_SECRET } from './api.ts';

export const QUIZ = { challenge: 'QUIZ', questions: [{ prompt: 'Six times seven?', answers: ['42'] }] };

/** Buyers on sockets, who each want one unit and take the sale's items in turn. */
export async function gatherCrowd(nodes, sale, size, solve) {
  const crowd = new Crowd({
    urls: nodes.map((node) => node.url),
    saleId: sale.id,
    size,
    signJwt: (buyerId) => signBuyerJwt(JWT_SECRET, buyerId),
    connections: 128,
    wishOf: (index) => ({
      idempotencyKey: 'only-order',
      lines: [{ itemId: sale.items[index % sale.items.length].id, quantity: 1 }],
      solve,
    }),
  });
  onTestFinished(() => crowd.disperse());
  await crowd.gather();
  return crowd;
}

export const endingsOf = (crowd) => Object.fromEntries(crowd.endings);
export const orderIdsOf = (crowd) => crowd.orders.map((order) => order.id);
