import { Unavailable } from './errors.js';
import { atEndOfTick } from './tick.js';

export interface BatcherOptions<Entry, Result> {
  maxBatch: number;
  /** Entries that may wait. One more is refused with `Unavailable`. */
  maxQueue: number;
  /** Answers each entry, in order. An `Error` in the list fails its own entry alone. */
  run(entries: Entry[]): Promise<(Result | Error)[]>;
}

/** For entries that each become a row or two of one statement. */
export const ROW_LIMITS = { maxBatch: 500, maxQueue: 20_000 };

interface Waiter<Entry, Result> {
  entry: Entry;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/**
 * Keeps one batch in flight; what arrives meanwhile forms the next, first in, first out. So batches
 * grow with the load, a lone entry waits for nobody, and work always starts after its entry arrived.
 */
export class Batcher<Entry, Result> {
  private readonly queue: Waiter<Entry, Result>[] = [];
  private running = false;

  constructor(private readonly options: BatcherOptions<Entry, Result>) {}

  add(entry: Entry): Promise<Result> {
    if (this.queue.length >= this.options.maxQueue)
      return Promise.reject(new Unavailable('A queue is full.'));
    if (!this.running) {
      this.running = true;
      atEndOfTick(() => this.drain());
    }
    return new Promise((resolve, reject) => this.queue.push({ entry, resolve, reject }));
  }

  private async drain(): Promise<void> {
    while (this.queue.length > 0) {
      const batch = this.queue.splice(0, this.options.maxBatch);
      try {
        const results = await this.options.run(batch.map((waiter) => waiter.entry));
        batch.forEach((waiter, index) => {
          const result = results[index] as Result | Error;
          if (result instanceof Error) waiter.reject(result);
          else waiter.resolve(result);
        });
      } catch (error) {
        for (const waiter of batch) waiter.reject(error);
      }
    }
    this.running = false;
  }
}
