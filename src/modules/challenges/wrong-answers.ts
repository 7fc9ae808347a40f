import { LRUCache } from 'lru-cache';
import { Batcher, ROW_LIMITS } from '../../infra/batcher.js';
import { upTo } from '../../infra/cache-size.js';
import { pseudonymOf } from '../../infra/redis/pseudonym.js';
import { defineScript, type Script } from '../../infra/redis/redis.js';
import type { Stores } from '../../infra/stores.js';

export interface WrongAnswerCount {
  count: number;
  lastAtMs: number;
}

/** `wrongCount` is set for a wrong answer. It is the count that the answered challenge carried. */
type Entry = { buyerId: string; wrongCount?: number };

const NONE: WrongAnswerCount = { count: 0, lastAtMs: 0 };

/** Counts each buyer's wrong answers in a sale, in Redis. Without Redis, each process continues from its last read. */
export class WrongAnswers {
  private readonly script: Script<string[]>;
  private readonly lastSeen = new LRUCache<string, WrongAnswerCount>(upTo(50_000));
  private readonly batchers = new LRUCache<string, Batcher<Entry, WrongAnswerCount>>({
    max: 5000,
    memoMethod: (saleId) => new Batcher({ ...ROW_LIMITS, run: (entries) => this.run(saleId, entries) }),
  });

  constructor(private readonly stores: Pick<Stores, 'redis' | 'redisBreaker' | 'clock'>) {
    this.script = defineScript(stores.redis, 'wrong-answers');
  }

  /** Returns the buyer's count. With `wrongCount`, it also adds a wrong answer, and returns the count before that. */
  update(saleId: string, buyerId: string, wrongCount?: number): Promise<WrongAnswerCount> {
    return this.batchers.memo(saleId).add({ buyerId, wrongCount });
  }

  private async run(saleId: string, entries: Entry[]): Promise<WrongAnswerCount[]> {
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
      const [shared, local] = [parse(stored?.[index]), this.lastSeen.get(key) ?? NONE];
      // Redis lacks the wrong answers that were given while it was away.
      const before = local.count > shared.count ? local : shared;
      const after = wrongCount < before.count ? before : { count: wrongCount + 1, lastAtMs: nowMs };
      this.lastSeen.set(key, after === NONE ? undefined : after);
      return before;
    });
  }
}

function parse(stored?: string): WrongAnswerCount {
  if (!stored) return NONE;
  const [count = 0, lastAtMs = 0] = stored.split(' ').map(Number);
  return { count, lastAtMs };
}
