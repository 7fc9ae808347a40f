import { randomBytes } from 'node:crypto';
import { Unavailable } from '../../infra/errors.js';
import { warnSparingly } from '../../infra/telemetry/log.js';
import { FairQueue } from './fair-queue.js';

/** As many as `seedOf` gives. */
const SEED_BYTES = 15;
const BATCH = 32;
/** About 30 MB of pictures. */
const MAX_STOCK = 20_000;
/** A few seconds of work. */
const MAX_WAITING = 4000;
/** A fraction of a second of work. */
const MAX_AHEAD_OF_URGENT = 250;

export interface Puzzle<Content> {
  seed: Buffer;
  content: Content;
}

/** Puzzles that are made ahead from random seeds. They belong to no sale or buyer until they are taken, once each. */
export class PuzzleStock<Content> {
  private readonly ready: Puzzle<Content>[] = [];
  private wanted = 0;
  private isFilling = false;
  private readonly queue: FairQueue<null, Puzzle<Content>>;

  constructor(make: (seeds: Buffer[]) => Promise<Content[]>) {
    this.queue = new FairQueue({
      maxBatch: BATCH,
      maxQueue: MAX_WAITING,
      async run({ length }) {
        const bytes = randomBytes(length * SEED_BYTES);
        const seeds = Array.from({ length }, (_, n) => bytes.subarray(n * SEED_BYTES, (n + 1) * SEED_BYTES));
        return (await make(seeds)).map((content, n) => ({ seed: seeds[n] as Buffer, content }));
      },
    });
  }

  takeReady(): Puzzle<Content> | undefined {
    const puzzle = this.ready.pop();
    if (puzzle && this.ready.length < this.wanted) void this.fill();
    return puzzle;
  }

  /** If none is ready, buyers who have had the fewest are served first. An urgent call does not join a long queue. */
  take(issuedBefore: number, isUrgent: boolean): Puzzle<Content> | Promise<Puzzle<Content>> {
    const puzzle = this.takeReady();
    if (puzzle) return puzzle;
    if (isUrgent && this.queue.length > MAX_AHEAD_OF_URGENT) throw new Unavailable('No puzzle is ready.');
    return this.queue.add(null, issuedBefore);
  }

  /** Keeps at least `count` ready from now on. Zero also frees those that are ready. */
  keep(count: number): void {
    this.wanted = Math.min(count, MAX_STOCK);
    if (count === 0) this.ready.length = 0;
    void this.fill();
  }

  private async fill(): Promise<void> {
    if (this.isFilling) return;
    this.isFilling = true;
    try {
      while (this.ready.length < this.wanted) {
        const batch = Array.from({ length: BATCH }, () => this.queue.add(null, Number.POSITIVE_INFINITY));
        this.ready.push(...(await Promise.all(batch)));
      }
    } catch (error) {
      if (!(error instanceof Unavailable)) warnSparingly('Making puzzles ahead failed', error);
    }
    this.isFilling = false;
  }
}
