import { EventEmitter } from 'node:events';
import { Prisma } from './database.js';

/** A larger correction is not drift: someone has set Postgres's clock, or another server has taken over. */
const STEP_MS = 500;

/** Postgres's time at the moment that this is evaluated, in whole milliseconds since 1970. */
export const NOW_MS = Prisma.sql`floor(extract(epoch FROM clock_timestamp()) * 1000)::float8`;

/** A timestamp as milliseconds since 1970, the form that times take in JSON and in code. */
export const msOf = (column: string): Prisma.Sql => Prisma.raw(`extract(epoch FROM ${column}) * 1000`);

/** The reverse of `msOf`. */
export const timeOf = (ms: string): Prisma.Sql => Prisma.raw(`to_timestamp(${ms} / 1000)`);

/** Postgres's time, estimated with this process's monotonic clock. The estimate tends to be behind, not ahead. */
export class Clock extends EventEmitter<{ stepped: [] }> {
  private offsetMs = Number.NEGATIVE_INFINITY;

  nowMs(): number {
    return Math.floor(performance.now() + this.offsetMs);
  }

  /** `postgresMs` has just arrived, in reply to a statement that was sent at `sentMs` by `performance.now`. */
  adjust(postgresMs: number, sentMs: number): void {
    const before = this.offsetMs;
    // Postgres read its clock during the round trip, which bounds the offset. A slow round trip changes nothing.
    this.offsetMs = Math.min(Math.max(before, postgresMs - performance.now()), postgresMs - sentMs);
    if (Math.abs(this.offsetMs - before) > STEP_MS) this.emit('stepped');
  }
}
