import { Unavailable } from '../../infra/errors.js';
import type { SaleRecord } from '../catalog/index.js';
import type { ChallengeQuota } from './challenge-quota.js';

export interface ChallengeContent {
  prompt: string;
  choices?: string[];
  image?: string;
  proofOfWork?: string;
  siteKey?: string;
  cData?: string;
}

/** The answer can no longer be checked. That is not the buyer's fault, so it does not count as a wrong answer. */
export class LostVerdict extends Unavailable {}

/** One kind of challenge. The private `seed` decides the answer, so nothing needs storing. */
export interface ChallengeProvider {
  /** Whether a person reads and answers it. Only then is the answer time a useful abuse signal. */
  readonly isForPeople: boolean;
  /** Whether checking an answer calls another service. One buyer must not be able to use up its capacity. */
  readonly isRemote?: boolean;
  /** `issuedBefore` is how many puzzles the buyer has had. Some kinds serve the buyers with the fewest first. */
  createPuzzle(sale: SaleRecord, seed: Buffer, issuedBefore?: number): Promise<ChallengeContent>;
  /** The chance that a blind guess is right. Left out if it is almost zero. */
  chanceOfGuess?(sale: SaleRecord, seed: Buffer): Promise<number>;
  /** Set if a puzzle is expensive to create. */
  readonly quota?: ChallengeQuota;
  checkAnswer(sale: SaleRecord, seed: Buffer, answer: string): Promise<boolean>;
}
