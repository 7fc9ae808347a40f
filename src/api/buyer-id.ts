import { Arg, ID } from 'type-graphql';
import { buyerId, listOf, newBuyerId } from './input.js';

export const BuyerId = (): ReturnType<typeof Arg> =>
  Arg('buyerId', () => ID, { description: "The `sub` of the buyer's JWT." });

export const BuyerIds = (): ReturnType<typeof Arg> =>
  Arg('buyerIds', () => [ID], { description: 'Up to 10,000.' });

const MAX_IDS = 10_000;

export const buyerIdsRule = listOf(buyerId, 1, MAX_IDS);
export const newBuyerIdsRule = listOf(newBuyerId, 1, MAX_IDS);
