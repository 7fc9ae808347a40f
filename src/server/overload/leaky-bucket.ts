/** Recently used milliseconds of the node's time. The level falls at a steady rate. */
export class LeakyBucket {
  private usedMs = 0;
  private atMs = 0;

  constructor(
    private readonly msPerSecond: number,
    /** The level never exceeds this, which limits the wait that follows. */
    private readonly maxMs: number,
  ) {}

  levelAt(nowMs: number): number {
    return Math.max(this.usedMs - ((nowMs - this.atMs) * this.msPerSecond) / 1000, 0);
  }

  add(ms: number, nowMs: number): void {
    this.usedMs = Math.min(this.levelAt(nowMs) + ms, this.maxMs);
    this.atMs = nowMs;
  }

  /** How long until it has drained to `levelMs`. */
  waitMs(levelMs: number, nowMs: number): number {
    return Math.max((1000 * (this.levelAt(nowMs) - levelMs)) / this.msPerSecond, 0);
  }
}
