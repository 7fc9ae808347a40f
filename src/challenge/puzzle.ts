import type { SaleRecord } from '../catalog/records.js';

export interface Posed {
  prompt: string;
  choices?: string[];
  image?: string;
}

/** One kind of challenge. The private `seed` decides the answer, so nothing needs storing. */
export interface Puzzle {
  pose(sale: SaleRecord, seed: Buffer): Promise<Posed>;
  accepts(sale: SaleRecord, seed: Buffer, answer: string): Promise<boolean>;
}
