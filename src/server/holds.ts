import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { type Entrance, MAX_RETRY_MS } from '../entrance/entrance.js';

const TICK_MS = 10;
/** Ending a hold costs about as much as an order. */
const EARLY_ENDS_PER_TICK = 100;
const CALM_MS_PER_EARLY_END = 2;

/** Keeps connections waiting, first in, first out, for the longest that anyone is told to wait, or until there is room again. */
export class Holds {
  private readonly queue: { endsAtMs: number; end(): void }[] = [];
  private timer?: NodeJS.Timeout;
  private isClosed = false;

  constructor(private readonly entrance: Pick<Entrance, 'calmMs' | 'openPercent'>) {}

  add(end: () => void): void {
    if (this.isClosed) return void end();
    this.queue.push({ endsAtMs: performance.now() + MAX_RETRY_MS, end });
    this.timer ??= setInterval(() => this.tick(), TICK_MS).unref();
  }

  /** Ends every hold, and gives the connections time to be read and answered. */
  async close(): Promise<void> {
    this.isClosed = true;
    if (this.queue.length === 0) return;
    for (const { end } of this.queue.splice(0)) end();
    await sleep(TICK_MS);
    await nextTurn();
  }

  private tick(): void {
    const nowMs = performance.now();
    const calmMs = this.entrance.openPercent < 100 ? 0 : this.entrance.calmMs;
    // Gently at first, or they would only crowd each other out again.
    let count = Math.floor(Math.min(calmMs / CALM_MS_PER_EARLY_END, EARLY_ENDS_PER_TICK));
    while ((this.queue[count]?.endsAtMs ?? Number.POSITIVE_INFINITY) <= nowMs) count++;
    for (const { end } of this.queue.splice(0, count)) end();
    if (this.queue.length > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }
}
