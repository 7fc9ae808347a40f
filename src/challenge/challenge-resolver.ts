import { Ctx, Mutation, Resolver } from 'type-graphql';
import type { Tokens } from '../admission/tokens.js';
import type { Context } from '../api/context.js';
import type { RateLimit } from '../api/rate-limit.js';
import { Refusal, refuseOutage } from '../api/refusal.js';
import { Allow } from '../api/roles.js';
import type { Catalog } from '../catalog/catalog.js';
import { SaleId } from '../catalog/sale-id.js';
import { type Challenge, ChallengeResult } from './challenge-types.js';
import type { Challenges } from './challenges.js';

@Resolver()
export class ChallengeResolver {
  constructor(
    private readonly catalog: Catalog,
    private readonly tokens: Tokens,
    private readonly challenges: Challenges,
    private readonly rateLimit: RateLimit,
  ) {}

  @Allow('buyer')
  @Mutation(() => ChallengeResult, { description: 'Buyer. Deals a challenge, once the sale is open.' })
  async requestChallenge(
    @SaleId() saleId: string,
    @Ctx() { buyerId }: Context,
  ): Promise<Challenge | Refusal> {
    try {
      const limited = await this.rateLimit.refusal(buyerId, 'requestChallenge');
      if (limited) return limited;
      const sale = await this.catalog.requireSale(saleId);
      const key = await this.tokens.keyIfOpen(sale);
      return key instanceof Refusal ? key : await this.challenges.issue({ sale, key, buyerId });
    } catch (error) {
      return refuseOutage(error);
    }
  }
}
