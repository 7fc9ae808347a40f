import { type Runner, sleep } from './api.js';
import { type Challenge, REQUEST_CHALLENGE, type Refusal, type RefusalCode } from './documents.js';
import type { Choice } from './purchase-request.js';
import { isRefusal, mutate, unlessAborted } from './refusals.js';

export const NEEDS_NEW_CHALLENGE: readonly RefusalCode[] = ['INVALID_CHALLENGE', 'WRONG_ANSWER'];

/** Gets and keeps the buyer's answer until it is used, so that choosing another size needs no new challenge. */
export class ChallengeAnswer {
  solved?: { challengeId: string; answer: string };
  /** Why the last answer was rejected. It is cleared when the buyer is asked again. */
  after?: RefusalCode;
  private proofOfWork = false;

  constructor(
    private readonly saleId: string,
    private readonly runner: Runner,
    private readonly takeDealt: () => Challenge | undefined,
  ) {}

  /** Resolves when the answer may be sent, or with the refusal if the server gave no challenge. */
  async obtain({ solve, signal, onProgress }: Choice, last?: Refusal): Promise<Refusal | undefined> {
    // Both values are kept across retries, and reset for a new purchase.
    if (!last) [this.after, this.proofOfWork] = [undefined, false];
    this.after = NEEDS_NEW_CHALLENGE.find((code) => code === last?.code) ?? this.after;
    while (solve && !this.solved) {
      onProgress?.({ step: 'SENDING' });
      const variables = { saleId: this.saleId, proofOfWork: this.proofOfWork };
      // One that was dealt before a wrong answer no longer counts.
      const dealt = this.takeDealt();
      const challenge =
        dealt && !this.after && !this.proofOfWork
          ? dealt
          : await mutate(this.runner, REQUEST_CHALLENGE, variables, 'UNAVAILABLE');
      if (isRefusal(challenge)) return challenge;
      const { after } = this;
      [this.after, this.proofOfWork] = [undefined, false];
      const countsAtMs = performance.now() + challenge.waitMs;
      signal?.throwIfAborted();
      onProgress?.({ step: 'ANSWERING' });
      const answer = challenge.kind === 'NONE' ? '' : await unlessAborted(solve(challenge, after), signal);
      if (typeof answer !== 'string') {
        this.proofOfWork = answer.swapFor === 'PROOF_OF_WORK';
        continue;
      }
      this.solved = { challengeId: challenge.id, answer };
      const waitMs = Math.ceil(countsAtMs - performance.now());
      if (waitMs <= 0) break;
      onProgress?.({ step: 'WAITING', cause: 'TOO_FAST', waitMs });
      await unlessAborted(sleep(waitMs), signal);
    }
    return undefined;
  }

  /** Forgets the answer if the call that sent it has used it up. */
  note(result: object): void {
    if (!isRefusal(result) || NEEDS_NEW_CHALLENGE.includes(result.code)) this.solved = undefined;
  }
}
