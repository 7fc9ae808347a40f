import { LRUCache } from 'lru-cache';
import { upTo } from '../../infra/cache-size.js';

export const WINDOW_MS = 10_000;

export interface CallLimits {
  perBuyer: number;
  perAddress: number;
}

/** The keys of the two sliding-window logs that count a call. The second is empty if the address is unknown. */
export type LogNames = [buyer: string, address: string];

/** Replaces lua/rate-limit.lua while Redis is unavailable. It counts only the calls to this process. */
export class LocalRateLimit {
  /** The times of each caller's calls, oldest first. */
  private readonly logs = new LRUCache<string, number[]>({ ...upTo(50_000), memoMethod: () => [] });

  constructor(private readonly limits: CallLimits) {}

  /** Like the script, returns 0 if the call is allowed, or else the wait in ms: negative if the address is at its limit. */
  count([buyer, address]: LogNames): number {
    const nowMs = performance.now();
    const [ofBuyer, ofAddress] = [this.recent(buyer, nowMs), address ? this.recent(address, nowMs) : []];
    const waitMs = (log: number[]): number => (log[0] as number) + WINDOW_MS - nowMs;
    if (ofBuyer.length >= this.limits.perBuyer) return waitMs(ofBuyer);
    if (ofAddress.length >= this.limits.perAddress) return -waitMs(ofAddress);
    ofBuyer.push(nowMs);
    ofAddress.push(nowMs);
    return 0;
  }

  private recent(name: string, nowMs: number): number[] {
    const log = this.logs.memo(name);
    while ((log[0] ?? nowMs) + WINDOW_MS <= nowMs) log.shift();
    return log;
  }
}
