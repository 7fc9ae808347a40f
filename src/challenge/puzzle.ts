import type { SaleRecord } from '../catalog/records.js';
import { Unavailable } from '../platform/errors.js';

export interface Posed {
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
export interface Puzzle {
  /** Whether a person reads it and answers, so that the time they take says something. */
  readonly isForPeople: boolean;
  /** Marking an answer calls another service, whose capacity one buyer must not be able to use up. */
  readonly isRemote?: boolean;
  pose(sale: SaleRecord, seed: Buffer): Promise<Posed>;
  accepts(sale: SaleRecord, seed: Buffer, answer: string): Promise<boolean>;
}
