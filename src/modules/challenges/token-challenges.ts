import type { Context } from '../../api/context.js';
import { Refusal } from '../../api/refusal.js';
import type { Clock } from '../../infra/postgres/clock.js';
import { isOutage } from '../../infra/postgres/database-errors.js';
import { warnSparingly } from '../../infra/telemetry/log.js';
import type { Challenge, SaleKey, TokenChallenges, Tokens } from '../access/index.js';
import { phaseOf, type SaleRecord } from '../catalog/index.js';
import type { Challenges } from './challenges.js';
import { within } from './within.js';

/** The longest that a token waits for its challenge. */
const MAX_WAIT_MS = 1000;

/** The checks that the server makes before it runs `requestChallenge`. */
export interface ChallengeGuard {
  /** Whether the buyer may ask now. It calls no store. */
  allows(context: Context): boolean;
  /** Counts one call against the buyer's budget and rate limit, and says whether it is within the limit. */
  count(context: Context): Promise<boolean>;
}

/** Issues the challenge of `PurchaseAccess`, under the rules of `requestChallenge`. */
export class TokenChallengeIssuer implements TokenChallenges {
  constructor(
    private readonly tokens: Tokens,
    private readonly challenges: Challenges,
    private readonly guard: ChallengeGuard,
    private readonly clock: Clock,
  ) {}

  async countAhead(sale: SaleRecord, context: Context): Promise<boolean> {
    return this.clock.nowMs() < sale.startsAtMs && this.guard.count(context).catch(() => false);
  }

  issueAtStart(sale: SaleRecord, key: SaleKey, context: Context): Challenge | undefined {
    return phaseOf(sale, this.clock.nowMs()) === 'OPEN' && this.guard.allows(context)
      ? this.challenges.issueFirst({ sale, key, buyerId: context.buyerId })
      : undefined;
  }

  issue(sale: SaleRecord, context: Context, isCounted = false): Promise<Challenge | null> {
    return within(MAX_WAIT_MS, this.request(sale, context, isCounted)).then(
      (result) => (!result || result instanceof Refusal ? null : result),
      (error: unknown) => {
        if (!isOutage(error)) warnSparingly('A token was sent without its challenge', error);
        return null;
      },
    );
  }

  private async request(
    sale: SaleRecord,
    context: Context,
    isCounted: boolean,
  ): Promise<Challenge | Refusal | undefined> {
    const { tokens, challenges, guard } = this;
    if (!guard.allows(context) || !(isCounted || (await guard.count(context)))) return undefined;
    const key = await tokens.challengeKey(sale, context.buyer);
    if (key instanceof Refusal) return key;
    return challenges.issue({ sale, key, buyerId: context.buyerId }, sale.challenge, { isUrgent: true });
  }
}
