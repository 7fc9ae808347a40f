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
  /** One for each order that the buyer means to place. Keep it through retries and reloads. */
  idempotencyKey: string;
}

const refusal = (code: string, message: string, retryAfterMs: number | null = null): Refusal => ({
  __typename: 'Refusal',
  code,
  message,
  retryAfterMs,
});

const unknownOutcome = (retryAfterMs?: number): Refusal =>
  refusal('OUTCOME_UNKNOWN', 'Repeat with the same idempotency key to find out.', retryAfterMs);

/** One buyer in one sale: the socket, the token, the challenge, the purchase and its retries. */
export class Buyer {
  readonly access: AccessWatch;
  /** Kept until it is spent, so that picking another size needs no second answer. */
  private solved?: { challengeId: string; answer: string };
  /** For each key that may have become an order: when that will be known. */
  private readonly unsettledUntilMs = new Map<string, number>();

  constructor(private readonly options: WatchOptions) {
    this.access = new AccessWatch(options);
  }

  /** Waits for the start, then tries until there is an order or a no that trying again will not change. */
  async buy(wish: Wish): Promise<Order | Refusal> {
    const key = wish.idempotencyKey;
    for (let tries = 1; ; tries++) {
      await this.access.until(({ state }) => state !== 'WAITING_FOR_START');
      const result = await this.attempt(wish);
      if (result.__typename === 'Order') return result;
      const asksAgain = wish.solve && NEEDS_NEW_CHALLENGE.includes(result.code);
      if (!asksAgain && !WORTH_REPEATING.includes(result.code)) return result;
      if (tries === MAX_TRIES) return this.unsettledUntilMs.has(key) ? unknownOutcome() : result;
      if (result.code === 'INVALID_TOKEN') await this.access.poll();
      if (!asksAgain) await sleep(result.retryAfterMs ?? backOffMs(tries - 1));
    }
  }

  close(): void {
    this.access.close();
  }

  private async attempt({ lines, solve, idempotencyKey }: Wish): Promise<Order | Refusal> {
    // Finding an order that exists takes no challenge, so the purchase goes ahead even if none is dealt.
    if (solve && !this.solved && !this.unsettledUntilMs.has(idempotencyKey)) {
      const refused = await this.solve(solve);
      if (refused && UNINFORMATIVE.includes(refused.code)) return refused;
    }
    const sentAtMs = performance.now();
    const input = {
      saleId: this.options.saleId,
      token: this.access.current?.token ?? '',
      lines,
      idempotencyKey,
      ...this.solved,
    };
    const result = await this.call<Order>(PURCHASE, { input }, 'OUTCOME_UNKNOWN');
    if (result.__typename === 'Order' || NEEDS_NEW_CHALLENGE.includes(result.code)) this.solved = undefined;
    return this.weigh(result, idempotencyKey, sentAtMs);
  }

  /** A no is not the last word while an earlier attempt, whose reply was lost, can still commit. */
  private weigh(result: Order | Refusal, key: string, sentAtMs: number): Order | Refusal {
    if (result.__typename === 'Refusal') {
      if (result.code === 'OUTCOME_UNKNOWN')
        this.unsettledUntilMs.set(key, performance.now() + (result.retryAfterMs ?? SETTLE_MS));
      if (UNINFORMATIVE.includes(result.code)) return result;
      const untilMs = this.unsettledUntilMs.get(key) ?? 0;
      if (sentAtMs < untilMs) return unknownOutcome(untilMs - performance.now() + 1);
    }
    this.unsettledUntilMs.delete(key);
    return result;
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
