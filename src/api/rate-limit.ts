import { randomUUID } from 'node:crypto';
import type { GraphQLResolveInfo } from 'graphql';
import type { Identity, Store } from 'graphql-rate-limit';
import { LRUCache } from 'lru-cache';
import { Batcher } from '../platform/batcher.js';
import { defineScript, type Redis } from '../platform/redis.js';
import type { Context } from './context.js';
import { getGraphQLRateLimiter } from './rate-limit-library.js';
import { Refusal } from './refusal.js';

const WINDOW_MS = 10_000;

export interface CallLimits {
  perBuyer: number;
  perAddress: number;
}

/** The library passes on one string for the caller. */
const callerOf = ({ buyerId, address }: Context): string => `${address.line ?? ''} ${buyerId}`;

type Keys = [buyer: string, address: string];

function keysOf({ fieldIdentity: field, contextIdentity: caller }: Identity): Keys {
  const space = caller.indexOf(' ');
  const buyerKey = `{rate}:${field}:buyer:${caller.slice(space + 1)}`;
  return [buyerKey, space === 0 ? buyerKey : `{rate}:${field}:address:${caller.slice(0, space)}`];
}

/**
 * graphql-rate-limit reads, decides and writes in separate steps, so with its own stores any number
 * of simultaneous calls pass. In this one the read also reserves the slot, and the write is empty.
 */
class ReservingStore implements Store {
  private readonly fullUntilMs = new LRUCache<string, number>({ max: 50_000 });
  private readonly reservations: Batcher<Keys, number>;

  constructor(
    redis: Redis,
    private readonly limits: CallLimits,
  ) {
    const script = defineScript<number[]>(redis, 'rate-limit');
    this.reservations = new Batcher({
      maxBatch: 1000,
      maxQueue: 50_000,
      run: async (calls) => {
        const reply = await script(calls.flat(), [
          WINDOW_MS,
          limits.perBuyer,
          limits.perAddress,
          randomUUID().slice(0, 8),
        ]);
        return calls.map((keys, index) =>
          this.earlierCalls(keys, reply[2 * index] as number, reply[2 * index + 1] as number),
        );
      },
    });
  }

  async getForIdentity(identity: Identity): Promise<number[]> {
    const keys = keysOf(identity);
    const earlierCalls = this.waitMs(keys) > 0 ? this.limits.perBuyer : await this.reservations.add(keys);
    // Redis has dropped the old calls, by its own clock. The library only has to count the rest.
    return new Array<number>(earlierCalls).fill(Date.now());
  }

  setForIdentity(): void {}

  waitMs([buyerKey, addressKey]: Keys): number {
    if (this.fullUntilMs.size === 0) return 0;
    return (
      Math.max(this.fullUntilMs.get(buyerKey) ?? 0, this.fullUntilMs.get(addressKey) ?? 0) - performance.now()
    );
  }

  /** A full address is shown to the library as a buyer with no calls left. */
  private earlierCalls([buyerKey, addressKey]: Keys, byBuyer: number, addressWaitMs: number): number {
    if (byBuyer < 0) this.fullUntilMs.set(buyerKey, performance.now() - byBuyer);
    else if (addressWaitMs > 0) this.fullUntilMs.set(addressKey, performance.now() + addressWaitMs);
    else return byBuyer;
    return this.limits.perBuyer;
  }
}

/** Limits the calls to each field by each buyer and from each address, exactly, across all processes. */
export class RateLimit {
  private readonly store: ReservingStore;
  private readonly limiter: ReturnType<typeof getGraphQLRateLimiter>;
  private readonly rule: { max: number; window: string; message: string };

  constructor(redis: Redis, limits: CallLimits) {
    this.store = new ReservingStore(redis, limits);
    this.limiter = getGraphQLRateLimiter({ store: this.store, identifyContext: callerOf });
    this.rule = { max: limits.perBuyer, window: `${WINDOW_MS}ms`, message: 'limited' };
  }

  /** Counts a buyer's call, and gives the refusal if it is one too many. */
  async refusal(context: Context, fieldName: string): Promise<Refusal | undefined> {
    const info = { fieldName } as GraphQLResolveInfo;
    if (!(await this.limiter({ parent: undefined, args: {}, context, info }, this.rule))) return undefined;
    return new Refusal(
      'RATE_LIMITED',
      this.store.waitMs(keysOf({ fieldIdentity: fieldName, contextIdentity: callerOf(context) })),
    );
  }
}
