/** After this time any new reading replaces the best one, because the two clocks drift apart. */
const TRUSTED_FOR_MS = 60_000;

/** The server's time. It advances by a monotonic timer, so changing the device's clock does not affect it. */
export class ServerClock {
  private offsetMs = Date.now() - performance.now();
  /** Uses the device's clock, because the monotonic timer stops while the device sleeps. */
  private readAtMs = Number.NEGATIVE_INFINITY;

  get isStale(): boolean {
    return Math.abs(Date.now() - this.readAtMs) > TRUSTED_FOR_MS;
  }

  /** Network delay makes every reading late, so the one with the largest offset is the most accurate. */
  read(serverTime: string): void {
    const offsetMs = Date.parse(serverTime) - performance.now();
    if (offsetMs < this.offsetMs && !this.isStale) return;
    this.offsetMs = offsetMs;
    this.readAtMs = Date.now();
  }

  nowMs(): number {
    return performance.now() + this.offsetMs;
  }

  /** Rounded up, and never below 0. */
  secondsUntil(instant: string): number {
    return Math.max(Math.ceil((Date.parse(instant) - this.nowMs()) / 1000), 0);
  }

  /** Calls `listener` with the whole seconds left until `instant`, now and at each change. Returns a stop function. */
  countDown(instant: string, listener: (secondsLeft: number) => void): () => void {
    let timer: ReturnType<typeof setTimeout>;
    let told: number | undefined;
    const tick = (): void => {
      const leftMs = Date.parse(instant) - this.nowMs();
      const seconds = this.secondsUntil(instant);
      // Keep ticking at 0, because a later reading of the clock can move the instant back into the future.
      timer = setTimeout(tick, leftMs > 0 ? Math.ceil(leftMs % 1000) || 1000 : 1000);
      if (seconds === told) return;
      told = seconds;
      listener(seconds);
    };
    tick();
    return () => clearTimeout(timer);
  }
}
