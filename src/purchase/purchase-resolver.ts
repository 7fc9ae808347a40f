import { Arg, Ctx, Mutation, Resolver } from 'type-graphql';
import type { Context } from '../api/context.js';
import { type Refusal, refuseOutage } from '../api/refusal.js';
import { Allow } from '../api/roles.js';
import { type Order, OrderResult } from '../orders/order-types.js';
import { PurchaseInput } from './purchase-input.js';
import type { Purchases } from './purchases.js';

@Resolver()
export class PurchaseResolver {
  constructor(private readonly purchases: Purchases) {}

  @Allow('buyer')
  @Mutation(() => OrderResult, {
    description: 'Buyer. All lines or none. An Order in the result is already committed in Postgres.',
  })
  purchase(
    @Arg('input', () => PurchaseInput, { description: 'What to buy, and the proofs.' }) input: PurchaseInput,
    @Ctx() { buyerId }: Context,
  ): Promise<Order | Refusal> {
    return this.purchases.purchase(buyerId, input).catch(refuseOutage);
  }
}
