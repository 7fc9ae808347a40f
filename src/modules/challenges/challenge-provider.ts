import { Unavailable } from '../../infra/errors.js';
import type { MaybePromise } from '../../infra/maybe-promise.js';
import type { SaleRecord } from '../catalog/index.js';
import type { PuzzleStock } from './puzzle-stock.js';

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
interface AnswerChecker {
  /** Whether a person reads and answers it. Only then is the answer time a useful abuse signal. */
  readonly isForPeople: boolean;
  /** Whether checking an answer calls another service. One buyer must not be able to use up its capacity. */
  readonly isRemote?: boolean;
  /** The chance that a blind guess is right. Left out if it is almost zero. */
  chanceOfGuess?(sale: SaleRecord, seed: Buffer): Promise<number>;
  checkAnswer(sale: SaleRecord, seed: Buffer, answer: string): Promise<boolean>;
}

/** A kind whose puzzles are cheap, and are made when they are asked for. */
export interface OnDemandProvider extends AnswerChecker {
  createPuzzle(sale: SaleRecord, seed: Buffer): MaybePromise<ChallengeContent>;
}

/** A kind whose puzzles are expensive. They are made ahead, and each buyer has a quota of them. */
export interface StockedProvider extends AnswerChecker {
  readonly stock: PuzzleStock<ChallengeContent>;
}

export type ChallengeProvider = OnDemandProvider | StockedProvider;
