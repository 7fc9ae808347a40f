import type { Challenge, Line, RefusalCode } from './documents.js';

/** An answer; or a request for another picture, or for a proof of work where the sale allows one. */
export type Answer = string | { swapFor: 'ANOTHER' | 'PROOF_OF_WORK' };

/** `after` is WRONG_ANSWER or INVALID_CHALLENGE when that is why the buyer is asked again. */
export type Solve = (challenge: Challenge, after?: RefusalCode) => Answer | Promise<Answer>;

export type Progress =
  | { step: 'SENDING' | 'ANSWERING' }
  /** `cause` is TOO_FAST until the answer may be sent, and OUTCOME_UNKNOWN while an order may exist. */
  | {
      step: 'WAITING';
      cause: RefusalCode;
      waitMs: number;
      /** As for `Solve`: why the last answer was rejected. Set while waiting for the next challenge. */
      after?: RefusalCode;
    };

export interface Choice {
  lines: Line[];
  /** Answers a challenge, and is called again after a wrong answer. Leave out for a sale with none. */
  solve?: Solve;
  /** Stops waits and retries. A request that was already sent still runs to its reply. */
  signal?: AbortSignal;
  onProgress?(progress: Progress): void;
}

export type Hooks = Pick<Choice, 'signal' | 'onProgress'>;

export interface PurchaseRequest extends Choice {
  /** One for each order that the buyer means to place. Keep it through retries and reloads. */
  idempotencyKey: string;
  /** Why the lines cannot be bought, if the server has said so since the purchase began. It is then not asked. */
  knownShortage?(): 'ALL_HELD' | 'SOLD_OUT' | undefined;
}
