import { AccessWatch, type WatchOptions } from './access-watch.js';
import { ChallengeAnswer, NEEDS_NEW_CHALLENGE } from './challenge-answer.js';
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
import type { Choice, Hooks, PurchaseRequest } from './purchase-request.js';
import {
  isPassing,
  isRefusal,
  keepTrying,
  mutate,
  type RetryPolicy,
  refusal,
  unlessAborted,
} from './refusals.js';

/** A purchase whose reply was lost can still commit for about this long. */
const SETTLE_MS = 5000;

export interface BuyerOptions extends WatchOptions {
  /** Called with a purchase when it is sent, and with `undefined` when its outcome is known. See `resume`. */
  onUnsettled?(input: PurchaseInput | undefined): void;
}

const isWorthWaiting = (code: RefusalCode): boolean => isPassing(code) || code === 'TOO_FAST';

const unknownOutcome = (retryAfterMs?: number): Refusal =>
  refusal('OUTCOME_UNKNOWN', 'Repeat with the same idempotency key to find out.', retryAfterMs);

/** One buyer in one sale: the socket, the token, the challenge, the purchase and its retries. */
export class Buyer {
  readonly access: AccessWatch;
  private readonly answer: ChallengeAnswer;
  /** For each idempotency key that may have created an order: the time when its outcome will be certain. */
  private readonly unsettledUntilMs = new Map<string, number>();

  constructor(
    private readonly options: BuyerOptions,
    private readonly connection = new Connection(options),
  ) {
    this.access = new AccessWatch(options, connection);
    this.answer = new ChallengeAnswer(options.saleId, connection, () => this.access.takeChallenge());
  }

  /**
   * Waits for the start, or takes a place in a fair line and waits for its turn. Then tries until there
   * is an order, or a refusal that a retry will not change.
   */
  async buy(request: PurchaseRequest): Promise<Order | Refusal> {
    const { lines, idempotencyKey } = request;
    const access = await this.until(() => true, request);
    const isSwitching = holdsPlace(access) && !areSameLines(access.lines ?? [], lines);
    // Do not rejoin the line automatically after a turn: this call may be a retry of that turn's order.
    if ((access.state === 'NOT_IN_LINE' || isSwitching) && !this.unsettledUntilMs.has(idempotencyKey)) {
      const joined = await this.joinLine(request);
      if (isRefusal(joined)) return joined;
    }
    const result = await keepTrying((last) => this.attempt(request, last), {
      ...this.retryPolicy(request),
      shouldRetry: (code) =>
        isWorthWaiting(code) || (code === 'INVALID_TOKEN' && !isOutOfLine(this.access.current)),
    });
    return this.finalResult(result, idempotencyKey);
  }

  /** Takes a place in a fair line. For a buyer who has one, it changes what they are waiting for. */
  joinLine(choice: Choice): Promise<Access | Refusal> {
    return keepTrying(async (last) => {
      const access = await this.until(() => true, choice);
      const needsAnswer = !holdsPlace(access) || last?.code === 'INVALID_CHALLENGE';
      const refused = needsAnswer && (await this.answer.obtain(choice, last));
      if (refused) return refused;
      choice.onProgress?.({ step: 'SENDING' });
      const input = { saleId: this.options.saleId, lines: choice.lines, ...this.answer.solved };
      const result = await this.access.change(() =>
        mutate(this.connection, JOIN_LINE, { input }, 'UNAVAILABLE'),
      );
      this.answer.note(result);
      return result;
    }, this.retryPolicy(choice));
  }

  leaveLine(hooks: Hooks = {}): Promise<Access | Refusal> {
    const { saleId } = this.options;
    const leave = (): Promise<Access | Refusal> =>
      mutate(this.connection, LEAVE_LINE, { saleId }, 'UNAVAILABLE');
    return keepTrying(() => this.access.change(leave), this.retryPolicy(hooks));
  }

  /**
   * Completes a purchase that was interrupted, for example by a reload. It is repeated with the same token, so it
   * can place an order only for the same buyer and only while that token lasts.
   */
  async resume(input: PurchaseInput, hooks: Hooks = {}): Promise<Order | Refusal> {
    this.unsettledUntilMs.set(input.idempotencyKey, performance.now() + SETTLE_MS);
    const result = await keepTrying(
      () => this.send(input),
      this.retryPolicy({ ...hooks, idempotencyKey: input.idempotencyKey }),
    );
    return this.finalResult(result, input.idempotencyKey);
  }

  close(): void {
    this.access.close();
    this.connection.close();
  }

  private retryPolicy(request: Partial<PurchaseRequest>): RetryPolicy {
    const { solve, signal, onProgress, idempotencyKey = '' } = request;
    return {
      shouldRetry: isWorthWaiting,
      atOnceAfter: solve && NEEDS_NEW_CHALLENGE,
      signal,
      onWait: ({ code }, waitMs) => {
        const cause = this.unsettledUntilMs.has(idempotencyKey) ? 'OUTCOME_UNKNOWN' : code;
        onProgress?.({ step: 'WAITING', cause, waitMs, after: this.answer.after });
      },
    };
  }

  private until(test: (access: Access) => boolean, { signal }: Hooks): Promise<Access> {
    return unlessAborted(this.access.until(test), signal);
  }

  private async attempt(request: PurchaseRequest, last?: Refusal): Promise<Order | Refusal> {
    const { lines, idempotencyKey } = request;
    if (last?.code === 'INVALID_TOKEN') await this.access.poll();
    const access = await this.until(
      ({ state }) => state !== 'WAITING_FOR_START' && state !== 'IN_LINE',
      request,
    );
    const isSettled = !this.unsettledUntilMs.has(idempotencyKey);
    if (access.state === 'SOLD_OUT' && isSettled)
      return refusal('SOLD_OUT', 'Sold out. The place in line is kept, in case units come back.');
    // A turn needs no challenge. Finding an existing order needs none either, so send even if the challenge is refused.
    if (isSettled && !holdsPlace(access) && !isOutOfLine(access)) {
      const refused = await this.answer.obtain(request, last);
      if (refused && isPassing(refused.code)) return refused;
    }
    const shortage = isSettled && access.state === 'GRANTED' && !access.lines && request.knownShortage?.();
    if (shortage) return refusal(shortage, 'Too few units are left.');
    request.onProgress?.({ step: 'SENDING' });
    const token = this.access.current?.token ?? '';
    const { saleId } = this.options;
    const result = await this.send({ saleId, token, lines, idempotencyKey, ...this.answer.solved });
    this.answer.note(result);
    return result;
  }

  private async send(input: PurchaseInput): Promise<Order | Refusal> {
    const key = input.idempotencyKey;
    const sentAtMs = performance.now();
    this.options.onUnsettled?.(input);
    try {
      return this.settle(await mutate(this.connection, PURCHASE, { input }), key, sentAtMs);
    } finally {
      if (!this.unsettledUntilMs.has(key)) this.options.onUnsettled?.(undefined);
    }
  }

  /** A refusal is not final while an earlier attempt, whose reply was lost, can still commit. */
  private settle(result: Order | Refusal, key: string, sentAtMs: number): Order | Refusal {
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

  private finalResult(result: Order | Refusal, key: string): Order | Refusal {
    return this.unsettledUntilMs.has(key) ? unknownOutcome() : result;
  }
}
