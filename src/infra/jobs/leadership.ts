import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Stoppable } from '../lifetime.js';
import type { Db } from '../postgres/database.js';
import { Prisma } from '../postgres/database.js';
import { log } from '../telemetry/log.js';
import { metrics } from '../telemetry/metrics.js';
import { Loop } from './loop.js';

const BEAT_MS = 500;
const LEASE = Prisma.raw("interval '3 seconds'");

/**
 * Runs some jobs on one process at a time: the holder of a lease in Postgres. A holder that was paused
 * carries on until its next beat, so the lease only spares work, and each job must be right without it.
 */
export function lead(db: Db, startJobs: () => Stoppable[]): Stoppable {
  const holder = `${hostname()}:${process.pid}:${randomUUID().slice(0, 8)}`;
  let jobs: Stoppable[] | undefined;
  let stopping: Promise<unknown> | undefined;

  function become(isLeader: boolean): void {
    if (isLeader === (jobs !== undefined)) return;
    log.info(isLeader ? 'This process now leads.' : 'This process no longer leads.');
    metrics.leaders.inc(isLeader ? 1 : -1);
    // Not waited for here: a job that is stuck must not stop the beat.
    stopping = Promise.all([stopping, ...(jobs ?? []).map((job) => job.stop())]).then(() => {});
    jobs = isLeader ? startJobs() : undefined;
  }

  const loop = new Loop('Renewing the lease', async () => {
    const renewed = await db.$executeRaw`
      UPDATE lease SET holder = ${holder}, expires_at = clock_timestamp() + ${LEASE}
      WHERE holder = ${holder} OR expires_at <= clock_timestamp()`.catch((error: unknown) => {
      become(false);
      throw error;
    });
    become(renewed > 0);
    return BEAT_MS;
  }).wake();

  return {
    async stop() {
      await loop.stop();
      become(false);
      await stopping;
      // If this fails, the lease runs out by itself.
      await db.lease.updateMany({ where: { holder }, data: { expiresAt: new Date(0) } }).catch(() => {});
    },
  };
}
