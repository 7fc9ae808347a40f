import { Arg, Ctx, Mutation, Resolver } from 'type-graphql';
import { AwaitsReplication } from '../../api/awaits-replication.js';
import type { Context } from '../../api/context.js';
import { badInput } from '../../api/errors.js';
import { Refusal } from '../../api/refusal.js';
import { Rules } from '../../api/roles.js';
import { type Challenge, ChallengeResult, type Tokens } from '../access/index.js';
import { type Catalog, SaleId } from '../catalog/index.js';
import type { Challenges } from './challenges.js';

@Resolver()
export class ChallengeResolver {
  constructor(
    private readonly catalog: Catalog,
    private readonly tokens: Tokens,
    private readonly challenges: Challenges,
  ) {}

  @Rules({ roles: ['buyer'], buys: true })
  @AwaitsReplication()
  @Mutation(() => ChallengeResult, {
    description:
      'Buyer. Issues a challenge once the sale is open, or with FAIR_LINE, at any time before its end.',
  })
  async requestChallenge(
    @Ctx() { buyer }: Context,
    @SaleId() saleId: string,
    @Arg('proofOfWork', () => Boolean, {
      defaultValue: false,
      description:
        'Asks for PROOF_OF_WORK instead, as for a buyer who cannot see a picture. The sale must allow it.',
    })
    proofOfWork: boolean,
  ): Promise<Challenge | Refusal> {
    const sale = await this.catalog.requireSale(saleId);
    const kind = proofOfWork ? 'PROOF_OF_WORK' : sale.challenge;
    if (kind !== sale.challenge && !sale.allowProofOfWork)
      throw badInput('proofOfWork', 'is not allowed in this sale');
    const key = await this.tokens.challengeKey(sale, buyer);
    return key instanceof Refusal ? key : this.challenges.issue({ sale, key, buyerId: buyer.buyerId }, kind);
  }
}
