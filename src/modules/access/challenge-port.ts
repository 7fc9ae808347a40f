import type { Context } from '../../api/context.js';
import type { SaleRecord } from '../catalog/index.js';
import type { Challenge } from './challenge-types.js';

/** A fair line's challenge is answered at joining, so its tokens need none. */
export const needsChallengeWithToken = ({ challenge, admission }: SaleRecord): boolean =>
  challenge !== 'NONE' && admission === 'FIRST_COME';

/** Issues the challenges that come with tokens. The challenges module implements it. Neither method rejects. */
export interface TokenChallenges {
  /** Counts a call of `requestChallenge` during the countdown, to spare the start that work. False if it did not. */
  countAhead(sale: SaleRecord, context: Context): Promise<boolean>;
  /** Null if `requestChallenge` would refuse, or would keep the token waiting. */
  issue(sale: SaleRecord, context: Context, isCounted?: boolean): Promise<Challenge | null>;
}
