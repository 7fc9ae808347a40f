import type { GraphQLResolveInfo } from 'graphql';
import type { Identity, Store } from 'graphql-rate-limit';
import { LRUCache } from 'lru-cache';
import { Batcher } from '../../infra/batcher.js';
import { upTo } from '../../infra/cache-size.js';
import { pseudonymOf } from '../../infra/redis/pseudonym.js';
import type { Stores } from '../../infra/stores.js';
import type { Context } from '../context.js';
import { Refusal } from '../refusal.js';
import type { CallLimits, LogNames } from './local-rate-limit.js';
import { getGraphQLRateLimiter } from './rate-limit-library.js';
import { RedisRateLimit } from './redis-rate-limit.js';

/** The window is the library's default, which is longer than any call takes. */
const RULE = { max: 1, message: 'limited' };
/** In a cluster, a buyer's count may include calls that are about to be taken back. So Redis is soon asked again. */
const SHARDED_MEMORY_MS = 500;

/** The library identifies a caller by one string, so this holds both the address and the buyer. */
const callerOf = ({ buyerId, address }: Context): string =>
  `${address.subscriberPrefix ?? ''} ${pseudonymOf(buyerId)}`;

function keysOf({ fieldIdentity: field, contextIdentity: caller }: Identity): LogNames {
  const space = caller.indexOf(' ');
  return [field + caller.slice(space), space === 0 ? '' : `${field}@${caller.slice(0, space)}`];
}

/**
 * graphql-rate-limit reads, decides and writes in separate steps, so its own stores allow any number of simultaneous
 * calls. In this store the read also reserves the slot, and the write does nothing.
 */
class ReservingStore implements Store {
  private readonly fullUntilMs: LRUCache<string, number>;
  private readonly reservations: Batcher<LogNames, number[]>;

  constructor(stores: Stores, limits: CallLimits) {
    const counter = new RedisRateLimit(stores, limits);
    this.fullUntilMs = new LRUCache({ ...upTo(50_000), ttl: counter.isSharded ? SHARDED_MEMORY_MS : 0 });
    this.reservations = new Batcher({
      maxBatch: 1000,
      maxQueue: 50_000,
      run: async (calls) => {
        const waits = await counter.count(calls);
        return calls.map((keys, index) => (this.fits(keys, waits[index] as number) ? [] : [Date.now()]));
      },
    });
  }

  /** Redis counts the calls, by its own clock. The library sees a limit of one call, which is either used or free. */
  getForIdentity(identity: Identity): number[] | Promise<number[]> {
    const keys = keysOf(identity);
    return this.waitMs(keys) > 0 ? [Date.now()] : this.reservations.add(keys);
  }

  setForIdentity(): void {}

  waitMs([buyerKey, addressKey]: LogNames): number {
    if (this.fullUntilMs.size === 0) return 0;
    return (
      Math.max(this.fullUntilMs.get(buyerKey) ?? 0, this.fullUntilMs.get(addressKey) ?? 0) - performance.now()
    );
  }

  /** `waitMs` is as in lua/rate-limit.lua. */
  private fits([buyerKey, addressKey]: LogNames, waitMs: number): boolean {
    if (waitMs !== 0)
      this.fullUntilMs.set(waitMs > 0 ? buyerKey : addressKey, performance.now() + Math.abs(waitMs));
    return waitMs === 0;
  }
}

/** Exact limits on the calls to each field, per buyer and per address. Without Redis, each process counts separately. */
export class RateLimit {
  private readonly store: ReservingStore;
  private readonly limiter: ReturnType<typeof getGraphQLRateLimiter>;

  constructor(stores: Stores, limits: CallLimits) {
    this.store = new ReservingStore(stores, limits);
    this.limiter = getGraphQLRateLimiter({ store: this.store, identifyContext: callerOf });
  }

  /** Counts a buyer's call, and returns a refusal if it is over the limit. */
  async refusal(context: Context, fieldName: string): Promise<Refusal | undefined> {
    const info = { fieldName } as GraphQLResolveInfo;
    if (!(await this.limiter({ parent: undefined, args: {}, context, info }, RULE))) return undefined;
    return new Refusal(
      'RATE_LIMITED',
      this.store.waitMs(keysOf({ fieldIdentity: fieldName, contextIdentity: callerOf(context) })),
    );
  }
}
