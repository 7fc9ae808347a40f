import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { Refusal } from '../../api/refusal.js';
import { pseudonymOf } from '../../infra/redis/pseudonym.js';
import type { Stores } from '../../infra/stores.js';
import type { SaleRecord } from '../catalog/index.js';

/** For mistakes, reloads and pictures that are hard to read. */
const SPARE_PUZZLES = 9;
/** A buyer may order one unit at a time, and each order takes a puzzle. */
const MAX_ORDERS_ALLOWED_FOR = 20;
/** The wait after the last free puzzle. It doubles with each further one. */
const FIRST_WAIT_MS = 5000;
/** A buyer who asks for nothing for this long starts afresh. */
const KEPT_MS = 3_600_000;

/** `<time in ms>:<random>`, so that they sort by time and no two are equal. */
type Deal = string;

const keyOf = (log: string): string => `dealt:{${log}}`;

function waitMsAfter(deals: Deal[], { limitPerBuyer }: SaleRecord, nowMs: number): number {
  const extra = deals.length - SPARE_PUZZLES - Math.min(limitPerBuyer, MAX_ORDERS_ALLOWED_FOR);
  if (extra < 0) return 0;
  return Number.parseInt(deals.at(-1) as Deal, 10) + Math.min(FIRST_WAIT_MS * 2 ** extra, KEPT_MS) - nowMs;
}

/**
 * Limits the puzzles of each kind that a buyer has made for them in a sale, over all nodes. That bounds the
 * work, and the pictures from which a script can choose an easy one.
 */
export class ChallengeQuota {
  /** What Redis last said, and what has been dealt without it. */
  private readonly known = new LRUCache<string, Deal[]>({ max: 50_000, ttl: KEPT_MS });

  constructor(private readonly stores: Pick<Stores, 'redis' | 'redisBreaker' | 'clock'>) {}

  /** Calls `make` with the number that the buyer has had, unless they must wait. If it fails, nothing is counted. */
  async spend<Made>(
    sale: SaleRecord,
    buyerId: string,
    kind: string,
    make: (dealtBefore: number) => Promise<Made>,
  ): Promise<Made | Refusal> {
    const nowMs = this.stores.clock.nowMs();
    const log = `${sale.id}:${kind}:${pseudonymOf(buyerId)}`;
    const deal = `${nowMs}:${randomUUID().slice(-8)}`;
    // Counted first and taken back if need be, so that calls which arrive together see each other.
    const others = (await this.add(log, deal)).filter((other) => other !== deal);
    const waitMs = waitMsAfter(others, sale, nowMs);
    if (waitMs > 0) {
      await this.takeBack(log, deal);
      return new Refusal('RATE_LIMITED', waitMs, 'Too many challenges. Try again after retryAfterMs.');
    }
    return make(others.length).catch(async (error: unknown) => {
      await this.takeBack(log, deal);
      throw error;
    });
  }

  /** Gives all of the log's deals, oldest first. */
  private async add(log: string, deal: Deal): Promise<Deal[]> {
    const { redis, redisBreaker } = this.stores;
    const key = keyOf(log);
    const keep = (deals: Deal[]): Deal[] => {
      this.known.set(log, deals);
      return deals;
    };
    return redisBreaker.call(
      log,
      async () => {
        const [, , deals] = await Promise.all([
          redis.zadd(key, 0, deal),
          redis.pexpire(key, KEPT_MS),
          redis.zrangebylex(key, '-', '+'),
        ]);
        return keep(deals);
      },
      () => keep([...(this.known.get(log) ?? []), deal]),
    );
  }

  private async takeBack(log: string, deal: Deal): Promise<void> {
    const { redis, redisBreaker } = this.stores;
    this.known.set(
      log,
      this.known.get(log)?.filter((other) => other !== deal),
    );
    await redisBreaker.call(
      log,
      () => redis.zrem(keyOf(log), deal),
      () => 0,
    );
  }
}
