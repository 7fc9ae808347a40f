import { LRUCache } from 'lru-cache';
import { Batcher, ROW_LIMITS } from '../../infra/batcher.js';
import { upTo } from '../../infra/cache-size.js';
import { pseudonymOf } from '../../infra/redis/pseudonym.js';
import { defineScript, type Script } from '../../infra/redis/redis.js';
import type { Stores } from '../../infra/stores.js';
import { NO_TALLY, parseTally, type Tally } from './tally.js';

/** `wrongCount` is set for a wrong answer. It is the count that the answered challenge carried. */
type Entry = { buyerId: string; wrongCount?: number };

/** Counts each buyer's wrong answers in a sale, in Redis. Without Redis, each process continues from its last read. */
export class WrongAnswers {
  private readonly script: Script<string[]>;
  private readonly lastSeen = new LRUCache<string, Tally>(upTo(50_000));
  private readonly batchers = new LRUCache<string, Batcher<Entry, Tally>>({
    max: 5000,
    memoMethod: (saleId) => new Batcher({ ...ROW_LIMITS, run: (entries) => this.run(saleId, entries) }),
  });

  constructor(private readonly stores: Pick<Stores, 'redis' | 'redisBreaker' | 'clock'>) {
    this.script = defineScript(stores.redis, 'wrong-answers');
  }

  /** Returns the buyer's count. With `wrongCount`, it also adds a wrong answer, and returns the count before that. */
  update(saleId: string, buyerId: string, wrongCount?: number): Promise<Tally> {
    return this.batchers.memo(saleId).add({ buyerId, wrongCount });
  }

  private async run(saleId: string, entries: Entry[]): Promise<Tally[]> {
    const nowMs = this.stores.clock.nowMs();
    const packed = entries.map(({ buyerId, wrongCount }) => [
      pseudonymOf(buyerId),
      ...(wrongCount === undefined ? [] : [wrongCount]),
    ]);
    const stored = await this.stores.redisBreaker.call<string[] | undefined>(
      saleId,
      () => this.script([`{${saleId}}:wrong`], [nowMs, JSON.stringify(packed)]),
      () => undefined,
    );
    return entries.map(({ buyerId, wrongCount = -1 }, index) => {
      const key = saleId + buyerId;
      const [shared, local] = [parseTally(stored?.[index]), this.lastSeen.get(key) ?? NO_TALLY];
      // Redis lacks the wrong answers that were given while it was away.
      const before = local.count > shared.count ? local : shared;
      const after = wrongCount < before.count ? before : { count: wrongCount + 1, lastAtMs: nowMs };
      this.lastSeen.set(key, after === NO_TALLY ? undefined : after);
      return before;
    });
  }
}
