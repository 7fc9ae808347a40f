/** After this long the best reading gives way to any other, as the two clocks drift apart. */
const TRUSTED_FOR_MS = 60_000;

/** The server's time, carried forward by a timer that setting the device's clock does not move. */
export class ServerClock {
  private offsetMs = Date.now() - performance.now();
  /** By the device's clock, which unlike the timer runs on while the device sleeps. */
  private readAtMs = Number.NEGATIVE_INFINITY;

  get isStale(): boolean {
    return Math.abs(Date.now() - this.readAtMs) > TRUSTED_FOR_MS;
  }

  /** Every reading is late by its journey, so the one that puts the server furthest ahead is the truest. */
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

  /** Tells `listener` the whole seconds left until `instant`: now, and as they change, down to 0. Returns how to stop. */
  countDown(instant: string, listener: (secondsLeft: number) => void): () => void {
    let timer: ReturnType<typeof setTimeout>;
    let told: number | undefined;
    const tick = (): void => {
      const leftMs = Date.parse(instant) - this.nowMs();
      const seconds = this.secondsUntil(instant);
      // It goes on at 0, since a later reading of the clock can put the instant ahead again.
      timer = setTimeout(tick, leftMs > 0 ? Math.ceil(leftMs % 1000) || 1000 : 1000);
      if (seconds === told) return;
      told = seconds;
      listener(seconds);
    };
    tick();
    return () => clearTimeout(timer);
  }
}
