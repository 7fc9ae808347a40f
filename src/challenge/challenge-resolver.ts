import { Ctx, Mutation, Resolver } from 'type-graphql';
import type { Tokens } from '../admission/tokens.js';
import type { Context } from '../api/context.js';
import type { RateLimit } from '../api/rate-limit.js';
import { Refusal } from '../api/refusal.js';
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
  requestChallenge(@SaleId() saleId: string, @Ctx() context: Context): Promise<Challenge | Refusal> {
    return this.rateLimit.run(context, 'requestChallenge', async () => {
      const sale = await this.catalog.requireSale(saleId);
      const key = await this.tokens.keyIfOpen(sale);
      return key instanceof Refusal ? key : this.challenges.issue({ sale, key, buyerId: context.buyerId });
    });
  }
}
