import { Unavailable } from '../../infra/errors.js';

export interface FairQueueOptions<Job, Result> {
  maxBatch: number;
  /** How many jobs may wait. Above that, the job that would run last is refused with `Unavailable`. */
  maxQueue: number;
  run(jobs: Job[]): Promise<Result[]>;
}

interface Waiter<Job, Result> {
  job: Job;
  rank: number;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/** Runs jobs a batch at a time: the lowest rank first, and within a rank, the oldest. */
export class FairQueue<Job, Result> {
  private readonly waiters: Waiter<Job, Result>[] = [];
  private isRunning = false;

  constructor(private readonly options: FairQueueOptions<Job, Result>) {}

  get length(): number {
    return this.waiters.length;
  }

  add(job: Job, rank: number): Promise<Result> {
    const { waiters, options } = this;
    return new Promise((resolve, reject) => {
      const place = waiters.findLastIndex((waiter) => waiter.rank <= rank) + 1;
      waiters.splice(place, 0, { job, rank, resolve, reject });
      if (waiters.length > options.maxQueue) waiters.pop()?.reject(new Unavailable('A queue is full.'));
      if (!this.isRunning) void this.drain();
    });
  }

  private async drain(): Promise<void> {
    this.isRunning = true;
    while (this.waiters.length > 0) {
      const batch = this.waiters.splice(0, this.options.maxBatch);
      try {
        const results = await this.options.run(batch.map(({ job }) => job));
        for (const [index, { resolve }] of batch.entries()) resolve(results[index] as Result);
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    this.isRunning = false;
  }
}
