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

/** The answer can no longer be checked, through no fault of the buyer's. It is not a wrong answer. */
export class LostVerdict extends Unavailable {}

/** One kind of challenge. The private `seed` decides the answer, so nothing needs storing. */
export interface ChallengeProvider {
  /** Whether a person reads it and answers, so that the time they take says something. */
  readonly isForPeople: boolean;
  /** Marking an answer calls another service, whose capacity one buyer must not be able to use up. */
  readonly isRemote?: boolean;
  /** `dealtBefore` is how many the buyer has had, for a kind that serves those with the fewest first. */
  create(sale: SaleRecord, seed: Buffer, dealtBefore?: number): Promise<ChallengeContent>;
  /** The chance that a blind guess is right. Left out where it is next to none. */
  chanceOfGuess?(sale: SaleRecord, seed: Buffer): Promise<number>;
  /** Set where each puzzle takes work to make. */
  readonly quota?: ChallengeQuota;
  accepts(sale: SaleRecord, seed: Buffer, answer: string): Promise<boolean>;
}
