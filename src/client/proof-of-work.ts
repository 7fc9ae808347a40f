import { solveChallenge } from 'altcha-lib';
import { deriveKey } from 'altcha-lib/algorithms/web/pbkdf2';
import type { Challenge } from './documents.js';

/** Works out the answer to a PROOF_OF_WORK challenge. In a browser it needs HTTPS or localhost. */
export async function solveProofOfWork(
  { proofOfWork }: Challenge,
  controller?: AbortController,
): Promise<string> {
  if (!proofOfWork) throw new TypeError('This challenge is not a proof of work.');
  const challenge = JSON.parse(proofOfWork);
  const solution = await solveChallenge({ challenge, deriveKey, controller });
  // Sending nothing would count as a wrong answer.
  if (!solution) throw new Error('The proof of work was stopped, or took too long.');
  return btoa(JSON.stringify({ challenge, solution }));
}
