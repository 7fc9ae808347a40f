import { Arg, Ctx, createUnionType, Mutation, Resolver } from 'type-graphql';
import { PurchaseAccess } from '../access/access-types.js';
import type { Context } from '../../api/context.js';
import { Refusal } from '../../api/refusal.js';
import { Allow, Rules } from '../../api/roles.js';
import { SaleId } from '../catalog/sale-id.js';
import { JoinLineInput } from './join-line-input.js';
import type { Joining } from './fair-line-service.js';

const AccessResult = createUnionType({
  name: 'AccessResult',
  description: 'Where the buyer now stands, or why nothing changed.',
  types: () => [PurchaseAccess, Refusal] as const,
});

// Unions tell their members apart by class.
const asResult = (result: PurchaseAccess | Refusal): PurchaseAccess | Refusal =>
  result instanceof Refusal ? result : Object.assign(new PurchaseAccess(), result);

@Resolver()
export class JoiningResolver {
  constructor(private readonly joining: Joining) {}

  @Rules({ roles: ['buyer'], buys: true })
  @Mutation(() => AccessResult, {
    description:
      'Buyer. Takes a place in a FAIR_LINE sale; the purchase then needs no second challenge. While waiting, call it with other lines to switch and keep the place.',
  })
  async joinLine(
    @Arg('input', () => JoinLineInput, { description: 'What to wait for, and the proofs.' })
    input: JoinLineInput,
    @Ctx() context: Context,
  ): Promise<PurchaseAccess | Refusal> {
    return asResult(await this.joining.join(context, input));
  }

  @Allow('buyer')
  @Mutation(() => AccessResult, {
    description:
      'Buyer. Gives up a place or a turn. It is the only way to leave: a closed socket keeps its place.',
  })
  async leaveLine(@SaleId() saleId: string, @Ctx() { buyer }: Context): Promise<PurchaseAccess | Refusal> {
    return asResult(await this.joining.leave(buyer, saleId));
  }
}
