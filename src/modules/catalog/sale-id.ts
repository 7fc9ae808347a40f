import { Arg, ID } from 'type-graphql';

export const SaleId = (): ReturnType<typeof Arg> =>
  Arg('saleId', () => ID, { description: "The sale's id." });

export const SaleFilter = (): ReturnType<typeof Arg> =>
  Arg('saleId', () => ID, { nullable: true, description: 'Only this sale.' });
