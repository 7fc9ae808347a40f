import { LRUCache } from 'lru-cache';
import { Batcher } from '../../infra/batcher.js';
import { upTo } from '../../infra/cache-size.js';
import type { Stores } from '../../infra/stores.js';

/** Counted from the read of Postgres, across all cache layers. Under a second, to leave time for delivery. */
export const READ_LIFETIME_MS = 750;

export interface Cached<Value> {
  /** Null for a key that does not exist. That result is cached too. */
  value: Value | null;
  expiresAtMs: number;
}

/** A read-through cache: memory, then Redis, then Postgres. One batch of misses is in flight at a time. */
export class ReadCache<Value> {
  private readonly memory = new LRUCache<string, Cached<Value>>(upTo(10_000));
  /** Keys that do not exist have their own cache, so that made-up keys cannot evict real values. */
  private readonly unknown = new LRUCache<string, Cached<Value>>(upTo(10_000));
  private readonly misses = new Batcher<string, Cached<Value>>({
    maxBatch: 500,
    maxQueue: 50_000,
    run: (keys) => this.load(keys),
  });
  private forgottenUntilMs = 0;

  constructor(
    private readonly stores: Pick<Stores, 'redis' | 'redisBreaker' | 'clock'>,
    private readonly name: string,
    private readonly readPostgres: (keys: string[]) => Promise<Map<string, Value>>,
  ) {}

  get(key: string): Cached<Value> | Promise<Cached<Value>> {
    return this.fromMemory(key) ?? this.misses.add(key);
  }

  /** Whether the key existed when this process last read it. */
  knows(key: string): boolean {
    return this.memory.has(key);
  }

  /** Invalidates everything that any process has read until now, including reads that are still running. */
  forget(): void {
    const clockErrorMs = 1;
    this.forgottenUntilMs = this.stores.clock.nowMs() + clockErrorMs + READ_LIFETIME_MS;
  }

  private ifFresh(entry: Cached<Value> | undefined): Cached<Value> | undefined {
    const nowMs = this.stores.clock.nowMs();
    if (!entry || entry.expiresAtMs <= Math.max(nowMs, this.forgottenUntilMs)) return undefined;
    // An entry that expires too far in the future was read before the clock was set back.
    return entry.expiresAtMs <= nowMs + 2 * READ_LIFETIME_MS ? entry : undefined;
  }

  private async load(keys: string[]): Promise<Cached<Value>[]> {
    const found = new Map(keys.map((key) => [key, this.fromMemory(key)]));
    for (const layer of [this.fromRedis, this.fromPostgres]) {
      const missing = [...found.keys()].filter((key) => !found.get(key));
      if (missing.length === 0) break;
      const entries = await layer.call(this, missing);
      missing.forEach((key, index) => {
        const entry = entries[index];
        found.set(key, entry);
        if (entry) this.remember(key, entry);
      });
    }
    return keys.map((key) => found.get(key) as Cached<Value>);
  }

  private remember(key: string, entry: Cached<Value>): void {
    const [kept, other] = entry.value === null ? [this.unknown, this.memory] : [this.memory, this.unknown];
    kept.set(key, entry);
    other.delete(key);
  }

  private fromMemory(key: string): Cached<Value> | undefined {
    return this.ifFresh(this.memory.get(key) ?? this.unknown.get(key));
  }

  private async fromRedis(keys: string[]): Promise<(Cached<Value> | undefined)[]> {
    const { redis, redisBreaker } = this.stores;
    const texts = await redisBreaker.call(
      'reads',
      () => redis.mget(keys.map((key) => this.redisKey(key))),
      () => [],
    );
    return texts.map((text) => (text ? this.ifFresh(JSON.parse(text) as Cached<Value>) : undefined));
  }

  private async fromPostgres(keys: string[]): Promise<Cached<Value>[]> {
    const expiresAtMs = this.stores.clock.nowMs() + READ_LIFETIME_MS;
    const values = await this.readPostgres(keys);
    const writes = this.stores.redis.pipeline();
    const entries = keys.map((key) => {
      const entry = { value: values.get(key) ?? null, expiresAtMs };
      writes.set(this.redisKey(key), JSON.stringify(entry), 'PX', READ_LIFETIME_MS);
      return entry;
    });
    writes.exec().catch(() => {});
    return entries;
  }

  private redisKey(key: string): string {
    return `{reads}:${this.name}:${key}`;
  }
}
