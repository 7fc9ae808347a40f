import { AccessWatch, type WatchOptions } from './access-watch.js';
import { AnswerSheet, NEEDS_NEW_CHALLENGE } from './answer-sheet.js';
import { Connection } from './connection.js';
import {
  type Access,
  JOIN_LINE,
  LEAVE_LINE,
  type Order,
  PURCHASE,
  type PurchaseInput,
  type Refusal,
  type RefusalCode,
} from './documents.js';
import { areSameLines, holdsPlace, isOutOfLine } from './line.js';
import {
  isPassing,
  isRefusal,
  keepTrying,
  mutate,
  type Persistence,
  refusal,
  unlessAborted,
} from './refusals.js';
import type { Choice, Hooks, Wish } from './wish.js';

export type { Wish };

/** A purchase whose reply was lost can still commit for about this long. */
const SETTLE_MS = 5000;

export interface BuyerOptions extends WatchOptions {
  /** Told of a purchase whose outcome is open, and then with nothing once that is known. See `resume`. */
  onUnsettled?(input: PurchaseInput | undefined): void;
}

const isWorthWaiting = (code: RefusalCode): boolean => isPassing(code) || code === 'TOO_FAST';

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

  /**
   * Waits for the start, or takes a place in a fair line and waits for its turn. Then tries until there
   * is an order or a no that trying again will not change.
   */
  async buy(wish: Wish): Promise<Order | Refusal> {
    const access = await this.until(() => true, wish);
    const isSwitching = holdsPlace(access) && !areSameLines(access.lines ?? [], wish.lines);
    // After a turn the buyer is not put back in line unasked, as this may be a repeat of that turn's order.
    if ((access.state === 'NOT_IN_LINE' || isSwitching) && !this.unsettledUntilMs.has(wish.idempotencyKey)) {
      const joined = await this.joinLine(wish);
      if (isRefusal(joined)) return joined;
    }
    const result = await keepTrying((last) => this.attempt(wish, last), {
      ...this.persistence(wish),
      mayPass: (code) =>
        isWorthWaiting(code) || (code === 'INVALID_TOKEN' && !isOutOfLine(this.access.current)),
    });
    return this.lastWord(result, wish.idempotencyKey);
  }

  /** Takes a place in a fair line. For a buyer who has one, it changes what they are waiting for. */
  joinLine(choice: Choice): Promise<Access | Refusal> {
    return keepTrying(async (last) => {
      const access = await this.until(() => true, choice);
      const needsAnswer = !holdsPlace(access) || last?.code === 'INVALID_CHALLENGE';
      const refused = needsAnswer && (await this.sheet.fill(choice, last));
      if (refused) return refused;
      choice.onProgress?.({ step: 'SENDING' });
      const input = { saleId: this.options.saleId, lines: choice.lines, ...this.sheet.solved };
      const result = await this.access.change(() =>
        mutate(this.options, JOIN_LINE, { input }, 'UNAVAILABLE'),
      );
      this.sheet.note(result);
      return result;
    }, this.persistence(choice));
  }

  leaveLine(hooks: Hooks = {}): Promise<Access | Refusal> {
    const { saleId } = this.options;
    const leave = (): Promise<Access | Refusal> =>
      mutate(this.options, LEAVE_LINE, { saleId }, 'UNAVAILABLE');
    return keepTrying(() => this.access.change(leave), this.persistence(hooks));
  }

  /**
   * Sees through a purchase that was cut off, as by a reload. It is repeated exactly, token and all, so it
   * can place an order only for the same buyer and only while that token lasts.
   */
  async resume(input: PurchaseInput, hooks: Hooks = {}): Promise<Order | Refusal> {
    this.unsettledUntilMs.set(input.idempotencyKey, performance.now() + SETTLE_MS);
    const result = await keepTrying(
      () => this.send(input),
      this.persistence({ ...hooks, idempotencyKey: input.idempotencyKey }),
    );
    return this.lastWord(result, input.idempotencyKey);
  }

  close(): void {
    this.access.close();
    this.connection.close();
  }

  private persistence({ solve, signal, onProgress, idempotencyKey = '' }: Partial<Wish>): Persistence {
    return {
      mayPass: isWorthWaiting,
      atOnceAfter: solve && NEEDS_NEW_CHALLENGE,
      signal,
      onWait: ({ code }, waitMs) => {
        const cause = this.unsettledUntilMs.has(idempotencyKey) ? 'OUTCOME_UNKNOWN' : code;
        onProgress?.({ step: 'WAITING', cause, waitMs, after: this.sheet.after });
      },
    };
  }

  private until(test: (access: Access) => boolean, { signal }: Hooks): Promise<Access> {
    return unlessAborted(this.access.until(test), signal);
  }

  private async attempt(wish: Wish, last?: Refusal): Promise<Order | Refusal> {
    const { lines, idempotencyKey } = wish;
    if (last?.code === 'INVALID_TOKEN') await this.access.poll();
    const access = await this.until(
      ({ state }) => state !== 'WAITING_FOR_START' && state !== 'IN_LINE',
      wish,
    );
    const isSettled = !this.unsettledUntilMs.has(idempotencyKey);
    if (access.state === 'SOLD_OUT' && isSettled)
      return refusal('SOLD_OUT', 'Sold out. The place in line is kept, in case units come back.');
    // A turn takes no challenge. Nor does finding an order that exists, so that goes ahead even if none is dealt.
    if (isSettled && !holdsPlace(access) && !isOutOfLine(access)) {
      const refused = await this.sheet.fill(wish, last);
      if (refused && isPassing(refused.code)) return refused;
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
      if (isPassing(result.code)) return result;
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
