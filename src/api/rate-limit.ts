import { randomUUID } from 'node:crypto';
import type { GraphQLResolveInfo } from 'graphql';
import type { Identity, Store } from 'graphql-rate-limit';
import { LRUCache } from 'lru-cache';
import { Batcher } from '../platform/batcher.js';
import { defineScript, type Redis } from '../platform/redis.js';
import type { Context } from './context.js';
import { ApiError } from './errors.js';
import { getGraphQLRateLimiter } from './rate-limit-library.js';
import { Refusal, refuseOutage } from './refusal.js';

const WINDOW_MS = 10_000;

const keyOf = ({ fieldIdentity, contextIdentity }: Identity): string =>
  `{rate}:${fieldIdentity}:${contextIdentity}`;

/**
 * graphql-rate-limit reads, decides and writes in separate steps, so with its own stores any number
 * of simultaneous calls pass. In this one the read also reserves the slot, and the write is empty.
 */
class ReservingStore implements Store {
  private readonly fullUntilMs = new LRUCache<string, number>({ max: 50_000 });
  private readonly reservations: Batcher<string, number>;

  constructor(
    redis: Redis,
    private readonly maxCalls: number,
  ) {
    const script = defineScript<number[]>(redis, 'rate-limit');
    this.reservations = new Batcher({
      maxBatch: 1000,
      maxQueue: 50_000,
      run: (keys) => script(keys, [WINDOW_MS, maxCalls, randomUUID().slice(0, 8)]),
    });
  }

  async getForIdentity(identity: Identity): Promise<number[]> {
    const key = keyOf(identity);
    let earlierCalls = this.maxCalls;
    if (this.waitMs(key) <= 0) {
      const reply = await this.reservations.add(key);
      if (reply < 0) this.fullUntilMs.set(key, performance.now() - reply);
      else earlierCalls = reply;
    }
    // Redis has dropped the old calls, by its own clock. The library only has to count the rest.
    return new Array<number>(earlierCalls).fill(Date.now());
  }

  setForIdentity(): void {}

  waitMs(key: string): number {
    return (this.fullUntilMs.get(key) ?? 0) - performance.now();
  }
}

/** Limits each buyer's calls to each field, exactly, across all processes. */
export class RateLimit {
  private readonly store: ReservingStore;
  private readonly limiter: ReturnType<typeof getGraphQLRateLimiter>;
  private readonly rule: { max: number; window: string; message: string };

  constructor(redis: Redis, maxCalls: number) {
    this.store = new ReservingStore(redis, maxCalls);
    this.limiter = getGraphQLRateLimiter({
      store: this.store,
      identifyContext: (buyerId: string) => buyerId,
    });
    this.rule = { max: maxCalls, window: `${WINDOW_MS}ms`, message: 'limited' };
  }

  /** Counts a call, and gives the refusal if it is one too many. */
  async refusal(buyerId: string, fieldName: string): Promise<Refusal | undefined> {
    const info = { fieldName } as GraphQLResolveInfo;
    if (!(await this.limiter({ parent: undefined, args: {}, context: buyerId, info }, this.rule)))
      return undefined;
    return new Refusal(
      'RATE_LIMITED',
      this.store.waitMs(keyOf({ fieldIdentity: fieldName, contextIdentity: buyerId })),
    );
  }

  /** Runs a field that returns a Refusal: over the limit or in an outage, that is what it gets. The admin has no limit. */
  async run<Result>(
    context: Context,
    fieldName: string,
    work: () => Promise<Result>,
  ): Promise<Result | Refusal> {
    try {
      return (!context.isAdmin && (await this.refusal(context.buyerId, fieldName))) || (await work());
    } catch (error) {
      return refuseOutage(error);
    }
  }

  /** Counts a call, for fields that cannot return a Refusal. */
  async enforce(buyerId: string, fieldName: string): Promise<void> {
    const refusal = await this.refusal(buyerId, fieldName);
    if (refusal)
      throw new ApiError('RATE_LIMITED', refusal.message, { retryAfterMs: refusal.retryAfterMs ?? 0 });
  }
}
