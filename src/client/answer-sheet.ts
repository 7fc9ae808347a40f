import type { WatchOptions } from './access-watch.js';
import { sleep } from './api.js';
import { REQUEST_CHALLENGE, type Refusal, type RefusalCode } from './documents.js';
import { isRefusal, mutate, unlessAborted } from './refusals.js';
import type { Choice } from './wish.js';

export const NEEDS_NEW_CHALLENGE: readonly RefusalCode[] = ['INVALID_CHALLENGE', 'WRONG_ANSWER'];

/** A buyer's answer, kept until it is spent, so that picking another size needs no second one. */
export class AnswerSheet {
  solved?: { challengeId: string; answer: string };
  /** Why the last answer did not count, until the buyer has been asked again. */
  after?: RefusalCode;
  private proofOfWork = false;

  constructor(private readonly options: WatchOptions) {}

  /** Resolves once there is an answer that counts, or with why no challenge was dealt. */
  async fill({ solve, signal, onProgress }: Choice, last?: Refusal): Promise<Refusal | undefined> {
    // What the buyer was told and asked for lasts through a wait, but not into a new purchase.
    if (!last) [this.after, this.proofOfWork] = [undefined, false];
    this.after = NEEDS_NEW_CHALLENGE.find((code) => code === last?.code) ?? this.after;
    while (solve && !this.solved) {
      onProgress?.({ step: 'SENDING' });
      const variables = { saleId: this.options.saleId, proofOfWork: this.proofOfWork };
      const challenge = await mutate(this.options, REQUEST_CHALLENGE, variables, 'UNAVAILABLE');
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

  /** Takes the result of a call that carried the answer. */
  note(result: object): void {
    if (!isRefusal(result) || NEEDS_NEW_CHALLENGE.includes(result.code)) this.solved = undefined;
  }
}
