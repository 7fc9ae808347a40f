import { type Db, Prisma } from './database.js';
import { Loop } from './loop.js';

const RESYNC_MS = 500;
const FIRST_SAMPLES = 5;

/** Postgres's time at the moment that this is evaluated, in whole milliseconds since 1970. */
export const NOW_MS = Prisma.sql`floor(extract(epoch FROM clock_timestamp()) * 1000)::float8`;

/** A timestamp as milliseconds since 1970, the form that times take in JSON and in code. */
export const msOf = (column: string): Prisma.Sql => Prisma.raw(`extract(epoch FROM ${column}) * 1000`);

/** The reverse of `msOf`. */
export const timeOf = (ms: string): Prisma.Sql => Prisma.raw(`to_timestamp(${ms} / 1000)`);

/** Postgres's clock, carried forward on this process's monotonic one. It errs on the late side. */
export class Clock {
  private offsetMs = Number.NEGATIVE_INFINITY;
  private readonly loop = new Loop('Reading the clock', () => this.resync());

  private failuresInARow = 0;

  private constructor(private readonly db: Db) {}

  static async start(db: Db): Promise<Clock> {
    const clock = new Clock(db);
    for (let i = 0; i < FIRST_SAMPLES; i++) await clock.sample();
    clock.loop.wake();
    return clock;
  }

  nowMs(): number {
    return Math.floor(performance.now() + this.offsetMs);
  }

  /** Twice in a row, because one failure can be this process's own stall. */
  get hasLostPostgres(): boolean {
    return this.failuresInARow >= 2;
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  private async resync(): Promise<number> {
    try {
      await this.sample();
    } catch (error) {
      this.failuresInARow++;
      throw error;
    }
    this.failuresInARow = 0;
    return RESYNC_MS;
  }

  private async sample(): Promise<void> {
    const sentMs = performance.now();
    const [{ ms }] = await this.db.$queryRaw<[{ ms: number }]>`
      SELECT (extract(epoch FROM clock_timestamp()) * 1000)::float8 AS ms`;
    // Postgres read its clock within the round trip. A slow one gives wide bounds and moves nothing.
    this.offsetMs = Math.min(Math.max(this.offsetMs, ms - performance.now()), ms - sentMs);
  }
}
