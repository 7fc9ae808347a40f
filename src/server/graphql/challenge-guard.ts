import type { Durability } from '../../infra/postgres/durability.js';
import type { ChallengeGuard } from '../../modules/challenges/index.js';
import { COST_MS } from '../overload/costs.js';
import type { Entrance } from '../overload/entrance.js';
import type { Guards } from './guard.js';

/** A challenge that comes with a token is not a root field, so `guard` and the load shedder do not see it. */
export const challengeGuard = (
  { rateLimit, blocks }: Guards,
  entrance: Entrance,
  durability: Durability,
): ChallengeGuard => ({
  allows: (context) =>
    !blocks.isBlocked(context) && entrance.isOpenTo(context.buyerId) && durability.canCommit,
  async count(context) {
    context.pass.charge(COST_MS.buyerField);
    return !(await rateLimit.refusal(context, 'requestChallenge'));
  },
});
