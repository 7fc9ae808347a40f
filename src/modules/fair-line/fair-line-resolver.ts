import { Arg, Ctx, createUnionType, Mutation, Resolver } from 'type-graphql';
import { AwaitsReplication } from '../../api/awaits-replication.js';
import type { Context } from '../../api/context.js';
import { Refusal } from '../../api/refusal.js';
import { Allow, Rules } from '../../api/roles.js';
import { PurchaseAccess } from '../access/index.js';
import { SaleId } from '../catalog/index.js';
import type { FairLineService } from './fair-line-service.js';
import { JoinLineInput } from './join-line-input.js';

const AccessResult = createUnionType({
  name: 'AccessResult',
  description: 'The new state of the buyer, or why nothing changed.',
  types: () => [PurchaseAccess, Refusal] as const,
});

// A GraphQL union identifies its members by class.
const asResult = (result: PurchaseAccess | Refusal): PurchaseAccess | Refusal =>
  result instanceof Refusal ? result : Object.assign(new PurchaseAccess(), result);

@Resolver()
export class FairLineResolver {
  constructor(private readonly fairLine: FairLineService) {}

  @Rules({ roles: ['buyer'], buys: true })
  @AwaitsReplication()
  @Mutation(() => AccessResult, {
    description:
      'Buyer. Takes a place in a FAIR_LINE sale; the purchase then needs no second challenge. While waiting, call it with other lines to switch and keep the place.',
  })
  async joinLine(
    @Arg('input', () => JoinLineInput, { description: "What to wait for, and the challenge's answer." })
    input: JoinLineInput,
    @Ctx() context: Context,
  ): Promise<PurchaseAccess | Refusal> {
    return asResult(await this.fairLine.join(context, input));
  }

  @Allow('buyer')
  @Mutation(() => AccessResult, {
    description:
      'Buyer. Gives up a place or a turn. It is the only way to leave: a closed socket keeps its place.',
  })
  async leaveLine(@SaleId() saleId: string, @Ctx() { buyer }: Context): Promise<PurchaseAccess | Refusal> {
    return asResult(await this.fairLine.leave(buyer, saleId));
  }
}
