import { LRUCache } from 'lru-cache';

export const WINDOW_MS = 10_000;

export interface CallLimits {
  perBuyer: number;
  perAddress: number;
}

/** The names of a call's logs. With no address, the second is empty. */
export type LogNames = [buyer: string, address: string];

/** Stands in for lua/rate-limit.lua while Redis is away. It sees only this process's calls. */
export class LocalRateLimit {
  /** The times of each caller's calls, oldest first. */
  private readonly logs = new LRUCache<string, number[]>({ max: 50_000, memoMethod: () => [] });

  constructor(private readonly limits: CallLimits) {}

  /** Gives what the script would: 0 if the call fits, or else the wait in ms, negative if it is the address's. */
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
