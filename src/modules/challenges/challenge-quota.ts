import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { Refusal } from '../../api/refusal.js';
import { upTo } from '../../infra/cache-size.js';
import { pseudonymOf } from '../../infra/redis/pseudonym.js';
import type { Stores } from '../../infra/stores.js';
import type { SaleRecord } from '../catalog/index.js';

/** For mistakes, reloads and pictures that are hard to read. */
const SPARE_PUZZLES = 9;
/** A buyer may order one unit at a time, and each order takes a puzzle. */
const MAX_ORDERS_ALLOWED_FOR = 20;
/** The wait after the last free puzzle. It doubles with each further one. */
const FIRST_WAIT_MS = 5000;
/** A buyer's count is reset after this long without a request. */
const KEPT_MS = 3_600_000;

/** `<time in ms>:<random>`, so that entries sort by time and are unique. */
type LogEntry = string;

const keyOf = (log: string): string => `dealt:{${log}}`;

function waitMsAfter(entries: LogEntry[], { limitPerBuyer }: SaleRecord, nowMs: number): number {
  const extra = entries.length - SPARE_PUZZLES - Math.min(limitPerBuyer, MAX_ORDERS_ALLOWED_FOR);
  if (extra < 0) return 0;
  const lastAtMs = Number.parseInt(entries.at(-1) as LogEntry, 10);
  return lastAtMs + Math.min(FIRST_WAIT_MS * 2 ** extra, KEPT_MS) - nowMs;
}

/**
 * Limits how many puzzles of each kind a buyer gets in a sale, across all nodes. This limits the server's
 * work, and the number of pictures from which a script can choose an easy one.
 */
export class ChallengeQuota {
  /** The last logs read from Redis, plus the puzzles issued while Redis was unavailable. */
  private readonly known = new LRUCache<string, LogEntry[]>({ ...upTo(50_000), ttl: KEPT_MS });

  constructor(private readonly stores: Pick<Stores, 'redis' | 'redisBreaker' | 'clock'>) {}

  /** Calls `make` with the buyer's count so far, unless the buyer must wait. If `make` fails, nothing is counted. */
  async spend<Made>(
    sale: SaleRecord,
    buyerId: string,
    kind: string,
    make: (issuedBefore: number) => Promise<Made>,
  ): Promise<Made | Refusal> {
    const nowMs = this.stores.clock.nowMs();
    const log = `${sale.id}:${kind}:${pseudonymOf(buyerId)}`;
    const entry = `${nowMs}:${randomUUID().slice(-8)}`;
    // Count first and undo if necessary, so that concurrent calls see each other.
    const others = (await this.add(log, entry)).filter((other) => other !== entry);
    const waitMs = waitMsAfter(others, sale, nowMs);
    if (waitMs > 0) {
      await this.remove(log, entry);
      return new Refusal('RATE_LIMITED', waitMs, 'Too many challenges. Try again after retryAfterMs.');
    }
    return make(others.length).catch(async (error: unknown) => {
      await this.remove(log, entry);
      throw error;
    });
  }

  /** Returns all of the log's entries, oldest first. */
  private async add(log: string, entry: LogEntry): Promise<LogEntry[]> {
    const { redis, redisBreaker } = this.stores;
    const key = keyOf(log);
    const keep = (entries: LogEntry[]): LogEntry[] => {
      this.known.set(log, entries);
      return entries;
    };
    return redisBreaker.call(
      log,
      async () => {
        const [, , entries] = await Promise.all([
          redis.zadd(key, 0, entry),
          redis.pexpire(key, KEPT_MS),
          redis.zrangebylex(key, '-', '+'),
        ]);
        return keep(entries);
      },
      () => keep([...(this.known.get(log) ?? []), entry]),
    );
  }

  private async remove(log: string, entry: LogEntry): Promise<void> {
    const { redis, redisBreaker } = this.stores;
    const others = this.known.get(log)?.filter((other) => other !== entry);
    this.known.set(log, others);
    await redisBreaker.call(
      log,
      () => redis.zrem(keyOf(log), entry),
      () => 0,
    );
  }
}
