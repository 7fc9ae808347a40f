import type { Context } from '../../api/context.js';
import type { SaleRecord } from '../catalog/index.js';
import type { Challenge } from './challenge-types.js';
import type { SaleKey } from './sale-keys.js';

/** A fair line's challenge is answered at joining, so its tokens need none. */
export const needsChallengeWithToken = ({ challenge, admission }: SaleRecord): boolean =>
  challenge !== 'NONE' && admission === 'FIRST_COME';

/** Issues the challenges that come with tokens. The challenges module implements it. No method fails. */
export interface TokenChallenges {
  /** Counts a call of `requestChallenge` during the countdown, to spare the start that work. False if it did not. */
  countAhead(sale: SaleRecord, context: Context): Promise<boolean>;
  /** For a call that was counted ahead. It waits for nothing, and gives undefined if `issue` must be asked instead. */
  issueAtStart(sale: SaleRecord, key: SaleKey, context: Context): Challenge | undefined;
  /** Null if `requestChallenge` would refuse, or would keep the token waiting. */
  issue(sale: SaleRecord, context: Context, isCounted?: boolean): Promise<Challenge | null>;
}
