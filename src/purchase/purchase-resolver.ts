import { Arg, Ctx, Mutation, Resolver } from 'type-graphql';
import { AwaitsReplication } from '../api/awaits-replication.js';
import type { Context } from '../api/context.js';
import { Refusal, refuseOutage } from '../api/refusal.js';
import { Rules } from '../api/roles.js';
import { type Order, OrderResult } from '../orders/order-types.js';
import type { Soon } from '../platform/soon.js';
import { PurchaseInput } from './purchase-input.js';
import type { Purchases } from './purchases.js';

@Resolver()
export class PurchaseResolver {
  constructor(
    private readonly purchases: Purchases,
    private readonly onOutcome: (saleId: string, outcome: string) => void,
  ) {}

  @Rules({ roles: ['buyer'], buys: true, limitsItself: true })
  @AwaitsReplication()
  @Mutation(() => OrderResult, {
    description: 'Buyer. All lines or none. An Order in the result is already committed in Postgres.',
  })
  purchase(
    @Arg('input', () => PurchaseInput, { description: 'What to buy, and the proofs.' }) input: PurchaseInput,
    @Ctx() context: Context,
  ): Soon<Order | Refusal> {
    const note = (result: Order | Refusal): Order | Refusal => {
      this.onOutcome(input.saleId, result instanceof Refusal ? result.code : 'ORDER');
      return result;
    };
    const result = this.purchases.purchase(context, input);
    return result instanceof Promise ? result.then(note, (error) => note(refuseOutage(error))) : note(result);
  }
}
