import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { type Entrance, MAX_RETRY_MS } from '../entrance/entrance.js';

const TICK_MS = 10;
/** Ending a hold costs about as much as an order. */
const EARLY_ENDS_PER_TICK = 100;
const CALM_MS_PER_EARLY_END = 2;

/** The short one is the longest that anyone is told to wait. Each end of a hold takes time from orders, so scripts get the long one. */
const HOLD_MS = { short: MAX_RETRY_MS, long: 3 * MAX_RETRY_MS };
export type HoldLength = keyof typeof HOLD_MS;

/** Keeps connections waiting until their time is up, or there is room again. */
export class Holds {
  private readonly queues: Record<HoldLength, { endsAtMs: number; end(): void }[]> = { short: [], long: [] };
  private timer?: NodeJS.Timeout;
  private isClosed = false;

  constructor(private readonly entrance: Pick<Entrance, 'calmMs' | 'openPercent'>) {}

  add(length: HoldLength, end: () => void): void {
    if (this.isClosed) return void end();
    this.queues[length].push({ endsAtMs: performance.now() + HOLD_MS[length], end });
    this.timer ??= setInterval(() => this.tick(), TICK_MS).unref();
  }

  /** Ends every hold, and gives the connections time to be read and answered. */
  async close(): Promise<void> {
    this.isClosed = true;
    if (!this.timer) return;
    this.endDue(Number.POSITIVE_INFINITY);
    await sleep(TICK_MS);
    await nextTurn();
  }

  private tick(): void {
    const calmMs = this.entrance.openPercent < 100 ? 0 : this.entrance.calmMs;
    // Gently at first, or they would only crowd each other out again.
    this.endDue(Math.floor(Math.min(calmMs / CALM_MS_PER_EARLY_END, EARLY_ENDS_PER_TICK)));
  }

  /** Ends at least `least`, the short ones first. */
  private endDue(least: number): void {
    const { short, long } = this.queues;
    const nowMs = performance.now();
    let ended = 0;
    for (const queue of [short, long]) {
      const kept = queue.findIndex(({ endsAtMs }, index) => endsAtMs > nowMs && ended + index >= least);
      const due = queue.splice(0, kept < 0 ? queue.length : kept);
      for (const { end } of due) end();
      ended += due.length;
    }
    if (short.length + long.length > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }
}
