import { randomInt } from 'node:crypto';
import { createChallenge, verifySolution } from 'altcha-lib';
import { deriveKey } from 'altcha-lib/algorithms/pbkdf2';
import type { SaleRecord } from '../catalog/index.js';
import type { ChallengeContent, StockedProvider } from './challenge-provider.js';
import { PuzzleStock } from './puzzle-stock.js';

/** PBKDF2 iterations per try. The server runs one try on the thread pool to create a puzzle, and none to check it. */
const ITERATIONS = 1000;

/** Derived from the seed, so that a solution is valid for only one challenge. */
const secretsOf = (seed: Buffer): { hmacSignatureSecret: string; hmacKeySignatureSecret: string } => ({
  hmacSignatureSecret: `puzzle-${seed.toString('hex')}`,
  hmacKeySignatureSecret: `key-${seed.toString('hex')}`,
});

/** An ALTCHA puzzle, which the buyer's browser solves with no help from the buyer. */
export class ProofOfWork implements StockedProvider {
  readonly isForPeople = false;
  readonly stock = new PuzzleStock((seeds) => Promise.all(seeds.map((seed) => this.make(seed))));

  constructor(private readonly tries: number) {}

  private async make(seed: Buffer): Promise<ChallengeContent> {
    const counter = randomInt(Math.floor(this.tries / 2), this.tries + 1);
    const puzzle = await createChallenge({
      algorithm: 'PBKDF2/SHA-256',
      cost: ITERATIONS,
      counter,
      deriveKey,
      ...secretsOf(seed),
    });
    return { prompt: 'Your browser is doing a short calculation.', proofOfWork: JSON.stringify(puzzle) };
  }

  async checkAnswer(_sale: SaleRecord, seed: Buffer, answer: string): Promise<boolean> {
    try {
      const { challenge, solution } = JSON.parse(atob(answer));
      return (await verifySolution({ challenge, solution, deriveKey, ...secretsOf(seed) })).verified;
    } catch {
      return false;
    }
  }
}
