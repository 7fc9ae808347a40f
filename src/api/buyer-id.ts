import { Arg, ID } from 'type-graphql';

export const BuyerId = (): ReturnType<typeof Arg> =>
  Arg('buyerId', () => ID, { description: "The `sub` of the buyer's JWT." });
