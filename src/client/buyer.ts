import { AccessWatch, type WatchOptions } from './access-watch.js';
import { AnswerSheet, NEEDS_NEW_CHALLENGE } from './answer-sheet.js';
import { Connection } from './connection.js';
import { type Order, PURCHASE, type PurchaseInput, type Refusal, type RefusalCode } from './documents.js';
import {
  isRefusal,
  keepTrying,
  mutate,
  PASSING,
  type Persistence,
  refusal,
  unlessAborted,
} from './refusals.js';
import type { Choice, Wish } from './wish.js';

export type { Wish };

/** A purchase whose reply was lost can still commit for about this long. */
const SETTLE_MS = 5000;
const WORTH_WAITING: readonly RefusalCode[] = [...PASSING, 'TOO_FAST'];
const WORTH_REPEATING: readonly RefusalCode[] = [...WORTH_WAITING, 'INVALID_TOKEN'];

export interface BuyerOptions extends WatchOptions {
  /** Told of a purchase whose outcome is open, and then with nothing once that is known. See `resume`. */
  onUnsettled?(input: PurchaseInput | undefined): void;
}

const unknownOutcome = (retryAfterMs?: number): Refusal =>
  refusal('OUTCOME_UNKNOWN', 'Repeat with the same idempotency key to find out.', retryAfterMs);

/** One buyer in one sale: the socket, the token, the challenge, the purchase and its retries. */
export class Buyer {
  readonly access: AccessWatch;
  private readonly sheet: AnswerSheet;
  /** For each key that may have become an order: when that will be known. */
  private readonly unsettledUntilMs = new Map<string, number>();

  constructor(
    private readonly options: BuyerOptions,
    private readonly connection = new Connection(options),
  ) {
    this.access = new AccessWatch(options, connection);
    this.sheet = new AnswerSheet(options);
  }

  /** Waits for the start, then tries until there is an order or a no that trying again will not change. */
  async buy(wish: Wish): Promise<Order | Refusal> {
    const result = await keepTrying(
      (last) => this.attempt(wish, last),
      this.persistence(wish, WORTH_REPEATING),
    );
    return this.lastWord(result, wish.idempotencyKey);
  }

  /**
   * Sees through a purchase that was cut off, as by a reload. It is repeated exactly, token and all, so it
   * can place an order only for the same buyer and only while that token lasts.
   */
  async resume(
    input: PurchaseInput,
    hooks: Pick<Choice, 'signal' | 'onProgress'> = {},
  ): Promise<Order | Refusal> {
    this.unsettledUntilMs.set(input.idempotencyKey, performance.now() + SETTLE_MS);
    const result = await keepTrying(
      () => this.send(input),
      this.persistence({ ...input, ...hooks }, WORTH_WAITING),
    );
    return this.lastWord(result, input.idempotencyKey);
  }

  close(): void {
    this.access.close();
    this.connection.close();
  }

  private persistence(wish: Omit<Wish, 'lines'>, after: readonly RefusalCode[]): Persistence {
    const { solve, signal, onProgress, idempotencyKey } = wish;
    return {
      after,
      atOnceAfter: solve && NEEDS_NEW_CHALLENGE,
      signal,
      onWait: ({ code }, waitMs) =>
        onProgress?.({
          step: 'WAITING',
          cause: this.unsettledUntilMs.has(idempotencyKey) ? 'OUTCOME_UNKNOWN' : code,
          waitMs,
        }),
    };
  }

  private async attempt(wish: Wish, last?: Refusal): Promise<Order | Refusal> {
    const { lines, idempotencyKey, signal } = wish;
    if (last?.code === 'INVALID_TOKEN') await this.access.poll();
    await unlessAborted(
      this.access.until(({ state }) => state !== 'WAITING_FOR_START'),
      signal,
    );
    // Finding an order that exists takes no challenge, so the purchase goes ahead even if none is dealt.
    if (!this.unsettledUntilMs.has(idempotencyKey)) {
      const refused = await this.sheet.fill(wish, last);
      if (refused && PASSING.includes(refused.code)) return refused;
    }
    wish.onProgress?.({ step: 'SENDING' });
    const token = this.access.current?.token ?? '';
    const result = await this.send({
      saleId: this.options.saleId,
      token,
      lines,
      idempotencyKey,
      ...this.sheet.solved,
    });
    this.sheet.note(result);
    return result;
  }

  private async send(input: PurchaseInput): Promise<Order | Refusal> {
    const key = input.idempotencyKey;
    const sentAtMs = performance.now();
    this.options.onUnsettled?.(input);
    try {
      return this.weigh(await mutate(this.options, PURCHASE, { input }), key, sentAtMs);
    } finally {
      if (!this.unsettledUntilMs.has(key)) this.options.onUnsettled?.(undefined);
    }
  }

  /** A no is not the last word while an earlier attempt, whose reply was lost, can still commit. */
  private weigh(result: Order | Refusal, key: string, sentAtMs: number): Order | Refusal {
    if (isRefusal(result)) {
      if (result.code === 'OUTCOME_UNKNOWN')
        this.unsettledUntilMs.set(key, performance.now() + (result.retryAfterMs ?? SETTLE_MS));
      if (PASSING.includes(result.code)) return result;
      const untilMs = this.unsettledUntilMs.get(key) ?? 0;
      if (sentAtMs < untilMs) return unknownOutcome(untilMs - performance.now() + 1);
    }
    this.unsettledUntilMs.delete(key);
    return result;
  }

  private lastWord(result: Order | Refusal, key: string): Order | Refusal {
    return this.unsettledUntilMs.has(key) ? unknownOutcome() : result;
  }
}
