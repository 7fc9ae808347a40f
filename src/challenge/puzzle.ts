import type { SaleRecord } from '../catalog/records.js';

export interface Posed {
  prompt: string;
  choices?: string[];
  image?: string;
  proofOfWork?: string;
  siteKey?: string;
}

/** One kind of challenge. The private `seed` decides the answer, so nothing needs storing. */
export interface Puzzle {
  /** Whether a person reads it and answers, so that the time they take says something. */
  readonly isForPeople: boolean;
  /** Marking an answer calls another service, whose capacity one buyer must not be able to use up. */
  readonly isRemote?: boolean;
  pose(sale: SaleRecord, seed: Buffer): Promise<Posed>;
  accepts(sale: SaleRecord, seed: Buffer, answer: string): Promise<boolean>;
}
