import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Clock } from '../../infra/postgres/clock.js';
import { READ_LIFETIME_MS } from '../../modules/catalog/index.js';

export interface SharedReply {
  body: Buffer;
  etag: string;
  /**
   * When its data was read. Caches count `max-age` from the Date header, so giving this as the date
   * keeps a CDN's copy within a second of Postgres too.
   */
  date: string;
  expiresAtMs: number;
}

const replyCache = (): LRUCache<string, SharedReply> =>
  new LRUCache({
    max: 2500,
    maxSize: 16_000_000,
    sizeCalculation: (reply, request) => reply.body.length + request.length,
  });

/** A cache of serialised public responses, by the exact text of the request. */
export class SharedReplies {
  private readonly cache = replyCache();
  /** Replies to heavy callers are cached separately, so that they cannot evict the others. */
  private readonly heavyCache = replyCache();
  /** Incremented by `forget`, so that a reply that was being computed at that time is not cached. */
  generation = 0;

  constructor(private readonly clock: Clock) {}

  find(request: string): SharedReply | undefined {
    return this.ifFresh(this.cache.get(request)) ?? this.ifFresh(this.heavyCache.get(request));
  }

  keep(request: string, text: string, untilMs: number, generation: number, isHeavy: boolean): SharedReply {
    const expiresAtMs = Math.min(untilMs, this.clock.nowMs() + READ_LIFETIME_MS);
    const reply = {
      body: Buffer.from(text),
      etag: `"${hash('sha1', text, 'base64url')}"`,
      date: new Date(expiresAtMs - READ_LIFETIME_MS).toUTCString(),
      expiresAtMs,
    };
    if (generation === this.generation) (isHeavy ? this.heavyCache : this.cache).set(request, reply);
    return reply;
  }

  forget(): void {
    this.generation++;
    this.cache.clear();
    this.heavyCache.clear();
  }

  private ifFresh(reply: SharedReply | undefined): SharedReply | undefined {
    return reply && reply.expiresAtMs > this.clock.nowMs() ? reply : undefined;
  }
}
