import { Arg, ID } from 'type-graphql';

export const OrderId = (): ReturnType<typeof Arg> =>
  Arg('orderId', () => ID, { description: "The order's id." });
