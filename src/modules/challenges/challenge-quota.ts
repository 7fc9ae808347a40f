import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { Refusal } from '../../api/refusal.js';
import { Batcher, ROW_LIMITS } from '../../infra/batcher.js';
import { upTo } from '../../infra/cache-size.js';
import { pseudonymOf } from '../../infra/redis/pseudonym.js';
import { defineScript, type Script } from '../../infra/redis/redis.js';
import type { Stores } from '../../infra/stores.js';
import type { SaleRecord } from '../catalog/index.js';
import { NO_TALLY, parseTally, type Tally } from './tally.js';

/** For mistakes, reloads and pictures that are hard to read. */
const SPARE_PUZZLES = 9;
/** A buyer may order one unit at a time, and each order takes a puzzle. */
const MAX_ORDERS_ALLOWED_FOR = 20;
/** The wait after the last free puzzle. It doubles with each further one. */
const FIRST_WAIT_MS = 5000;
/** A buyer's count is reset this long after their last puzzle. */
const KEPT_MS = 3_600_000;
/** Enough for the wait to reach `KEPT_MS`. */
const WAIT_STEPS = 11;

interface Entry {
  sale: SaleRecord;
  buyerId: string;
  /** -1 takes back a puzzle that could not be made. */
  change: 1 | -1;
}

/** The wait after one puzzle, after two, and so on. The last holds for any more. */
function waitsMsOf({ limitPerBuyer }: SaleRecord): number[] {
  const free = SPARE_PUZZLES + Math.min(limitPerBuyer, MAX_ORDERS_ALLOWED_FOR);
  return [
    ...Array<number>(free - 1).fill(0),
    ...Array.from({ length: WAIT_STEPS }, (_, step) => Math.min(FIRST_WAIT_MS * 2 ** step, KEPT_MS)),
  ];
}

/**
 * Limits how many puzzles of each kind a buyer gets in a sale, across all nodes. This limits the server's
 * work, and the number of pictures from which a script can choose an easy one.
 */
export class ChallengeQuota {
  private readonly script: Script<string>;
  /** Without Redis, each process continues from these. */
  private readonly lastSeen = new LRUCache<string, Tally>(upTo(50_000));
  private readonly batchers = new LRUCache<string, Batcher<Entry, number | Refusal>>({
    max: 5000,
    memoMethod: (key) => new Batcher({ ...ROW_LIMITS, run: (entries) => this.run(key, entries) }),
  });

  constructor(private readonly stores: Pick<Stores, 'redis' | 'redisBreaker' | 'clock'>) {
    this.script = defineScript(stores.redis, 'challenge-quota');
  }

  /** Calls `make` with the buyer's count so far, unless the buyer must wait. If `make` fails, nothing is counted. */
  async spend<Made>(
    sale: SaleRecord,
    buyerId: string,
    kind: string,
    make: (issuedBefore: number) => Made | Promise<Made>,
  ): Promise<Made | Refusal> {
    const batcher = this.batchers.memo(`{${sale.id}}:puzzles:${kind}`);
    const issuedBefore = await batcher.add({ sale, buyerId, change: 1 });
    if (issuedBefore instanceof Refusal) return issuedBefore;
    try {
      return await make(issuedBefore);
    } catch (error) {
      await batcher.add({ sale, buyerId, change: -1 });
      throw error;
    }
  }

  private async run(key: string, entries: Entry[]): Promise<(number | Refusal)[]> {
    const { sale } = entries.at(-1) as Entry;
    const [nowMs, waitsMs] = [this.stores.clock.nowMs(), waitsMsOf(sale)];
    const lists = [
      waitsMs,
      entries.map(({ buyerId }) => pseudonymOf(buyerId)),
      entries.map(({ change }) => change),
    ];
    const args = [nowMs, KEPT_MS, ...lists.map((list) => JSON.stringify(list))];
    const stored = await this.stores.redisBreaker.call<string[] | undefined>(
      sale.id,
      async () => JSON.parse(await this.script([key, `${key}:${randomUUID()}`], args)),
      () => undefined,
    );
    return entries.map(({ buyerId, change }, index) => {
      const name = key + buyerId;
      const known = stored ? parseTally(stored[index]) : (this.lastSeen.get(name) ?? NO_TALLY);
      const { count, lastAtMs } = nowMs - known.lastAtMs < KEPT_MS ? known : NO_TALLY;
      const waitMs = change > 0 && waitsMs[Math.min(count, waitsMs.length) - 1];
      if (waitMs && nowMs < lastAtMs + waitMs) {
        this.lastSeen.set(name, known);
        return new Refusal(
          'RATE_LIMITED',
          lastAtMs + waitMs - nowMs,
          'Too many challenges. Try again after retryAfterMs.',
        );
      }
      this.lastSeen.set(name, {
        count: Math.max(count + change, 0),
        lastAtMs: change > 0 ? nowMs : lastAtMs,
      });
      return count;
    });
  }
}
