import { AccessWatch, type WatchOptions } from './access-watch.js';
import { backOffMs, RequestError, request, sleep } from './api.js';
import {
  type Challenge,
  type Line,
  type Order,
  PURCHASE,
  REQUEST_CHALLENGE,
  type Refusal,
} from './documents.js';

const MAX_TRIES = 20;
/** A purchase whose reply was lost can still commit for about this long. */
const SETTLE_MS = 5000;

const WORTH_REPEATING = ['UNAVAILABLE', 'RATE_LIMITED', 'TOO_FAST', 'OUTCOME_UNKNOWN', 'INVALID_TOKEN'];
const NEEDS_NEW_CHALLENGE = ['INVALID_CHALLENGE', 'WRONG_ANSWER'];
/** These say nothing about an earlier attempt. */
const UNINFORMATIVE = ['UNAVAILABLE', 'RATE_LIMITED', 'OUTCOME_UNKNOWN'];

export interface Wish {
  lines: Line[];
  /** Answers a challenge, and is called again after a wrong answer. Leave out for a sale with none. */
  solve?: (challenge: Challenge) => string | Promise<string>;
  idempotencyKey?: string;
}

const refusal = (code: string, message: string, retryAfterMs: number | null = null): Refusal => ({
  __typename: 'Refusal',
  code,
  message,
  retryAfterMs,
});

/** One buyer in one sale: the socket, the token, the challenge, the purchase and its retries. */
export class Buyer {
  readonly access: AccessWatch;
  /** Kept until it is spent, so that picking another size needs no second answer. */
  private solved?: { challengeId: string; answer: string };

  constructor(private readonly options: WatchOptions) {
    this.access = new AccessWatch(options);
  }

  /** Waits for the start, then tries until there is an order or a no that trying again will not change. */
  async buy({ lines, solve, idempotencyKey = crypto.randomUUID() }: Wish): Promise<Order | Refusal> {
    /** Set while an earlier attempt may have become an order: when that will be known. */
    let unsettledUntilMs: number | undefined;
    let last = refusal('UNAVAILABLE', 'No attempt was made.');
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      await this.access.until(({ state }) => state !== 'WAITING_FOR_START');
      // A repeat needs neither token nor challenge to find an order that exists.
      const unsolved = solve && !this.solved && unsettledUntilMs === undefined && (await this.solve(solve));
      const sentAtMs = performance.now();
      const input = {
        saleId: this.options.saleId,
        token: this.access.current?.token ?? '',
        lines,
        idempotencyKey,
        ...this.solved,
      };
      const result = unsolved || (await this.call<Order>(PURCHASE, { input }, 'OUTCOME_UNKNOWN'));
      if (result.__typename === 'Order' || NEEDS_NEW_CHALLENGE.includes(result.code)) this.solved = undefined;
      if (result.__typename === 'Order') return result;

      last = result;
      if (result.code === 'OUTCOME_UNKNOWN')
        unsettledUntilMs = performance.now() + (result.retryAfterMs ?? SETTLE_MS);
      if (unsettledUntilMs !== undefined && !UNINFORMATIVE.includes(result.code)) {
        if (sentAtMs < unsettledUntilMs) {
          await sleep(unsettledUntilMs - performance.now() + 1);
          continue;
        }
        unsettledUntilMs = undefined;
      }
      if (solve && NEEDS_NEW_CHALLENGE.includes(result.code)) continue;
      if (!WORTH_REPEATING.includes(result.code)) return result;
      if (result.code === 'INVALID_TOKEN') await this.access.poll();
      await sleep(result.retryAfterMs ?? backOffMs(tries));
    }
    return unsettledUntilMs === undefined
      ? last
      : refusal('OUTCOME_UNKNOWN', 'Repeat with the same idempotency key to find out.');
  }

  close(): void {
    this.access.close();
  }

  private async solve(solve: NonNullable<Wish['solve']>): Promise<Refusal | undefined> {
    const challenge = await this.call<Challenge>(
      REQUEST_CHALLENGE,
      { saleId: this.options.saleId },
      'UNAVAILABLE',
    );
    if (challenge.__typename === 'Refusal') return challenge;
    const [answer] = await Promise.all([solve(challenge), challenge.waitMs > 0 && sleep(challenge.waitMs)]);
    this.solved = { challengeId: challenge.id, answer };
    return undefined;
  }

  /** Passing errors come back as refusals; `codeIfLost` is the one for a call that got no reply. */
  private async call<Result>(
    document: string,
    variables: object,
    codeIfLost: string,
  ): Promise<Result | Refusal> {
    try {
      return (await request<{ result: Result | Refusal }>(this.options, document, variables)).result;
    } catch (error) {
      if (!(error instanceof RequestError && error.isPassing)) throw error;
      return refusal(error.code === 'NETWORK' ? codeIfLost : error.code, error.message, error.retryAfterMs);
    }
  }
}
