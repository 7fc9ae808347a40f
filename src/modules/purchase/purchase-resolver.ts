import { Arg, Ctx, Mutation, Resolver } from 'type-graphql';
import { AwaitsReplication } from '../../api/awaits-replication.js';
import type { Context } from '../../api/context.js';
import { Refusal, refuseOutage } from '../../api/refusal.js';
import { Rules } from '../../api/roles.js';
import { type Order, OrderResult } from '../orders/index.js';
import { type PurchaseServices, purchase } from './purchase.js';
import { PurchaseInput } from './purchase-input.js';

@Resolver()
export class PurchaseResolver {
  constructor(
    private readonly services: PurchaseServices,
    private readonly onOutcome: (saleId: string, outcome: string) => void,
  ) {}

  @Rules({ roles: ['buyer'], buys: true, limitsItself: true })
  @AwaitsReplication()
  @Mutation(() => OrderResult, {
    description: 'Buyer. All lines or none. An Order in the result is already committed in Postgres.',
  })
  async purchase(
    @Arg('input', () => PurchaseInput, { description: 'What to buy, and the proofs.' }) input: PurchaseInput,
    @Ctx() context: Context,
  ): Promise<Order | Refusal> {
    const result = await purchase(this.services, context, input).catch(refuseOutage);
    this.onOutcome(input.saleId, result instanceof Refusal ? result.code : 'ORDER');
    return result;
  }
}
