import { LRUCache } from 'lru-cache';
import { Refusal } from '../api/refusal.js';
import type { PurchaseInput } from './purchase-input.js';

const LONGEST_MS = 60_000;

/** Each buyer's last refusal, if nothing can change it for a while, so that repeating the purchase calls no store. */
export class LastingRefusals {
  private readonly byBuyer = new LRUCache<string, { input: string; refusal: Refusal; untilMs: number }>({
    max: 50_000,
    maxSize: 20_000_000,
    sizeCalculation: ({ input }) => input.length,
  });

  /** Until the refusal's own `retryAfterMs`, if it has one. */
  keep(buyerId: string, input: PurchaseInput, refusal: Refusal): Refusal {
    this.byBuyer.set(buyerId, {
      input: JSON.stringify(input),
      refusal,
      untilMs: performance.now() + (refusal.retryAfterMs ?? LONGEST_MS) - 1,
    });
    return refusal;
  }

  find(buyerId: string, input: PurchaseInput): Refusal | undefined {
    const last = this.byBuyer.get(buyerId);
    if (!last) return undefined;
    const leftMs = last.untilMs - performance.now();
    if (leftMs <= 0 || last.input !== JSON.stringify(input)) return undefined;
    return last.refusal.retryAfterMs === null ? last.refusal : new Refusal(last.refusal.code, leftMs + 1);
  }
}
