import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Stoppable } from '../lifetime.js';
import { type Db, Prisma } from '../postgres/database.js';
import { log } from '../telemetry/log.js';
import { metrics } from '../telemetry/metrics.js';
import { Loop } from './loop.js';

const RENEW_MS = 500;
const LEASE = Prisma.raw("interval '3 seconds'");

/**
 * Leader election: runs the jobs only in the process that holds a lease in Postgres. A leader that was paused keeps
 * running them until its next renewal. So the lease only avoids duplicate work, and each job must be correct without
 * it.
 */
export function runAsLeader(db: Db, startJobs: () => Stoppable[]): Stoppable {
  const holder = `${hostname()}:${process.pid}:${randomUUID().slice(0, 8)}`;
  let jobs: Stoppable[] | undefined;
  let stopping: Promise<unknown> | undefined;

  function setLeading(isLeader: boolean): void {
    if (isLeader === (jobs !== undefined)) return;
    log.info(isLeader ? 'This process now leads.' : 'This process no longer leads.');
    metrics.leaders.inc(isLeader ? 1 : -1);
    // Not awaited here, because a stuck job must not delay the renewal of the lease.
    stopping = Promise.all([stopping, ...(jobs ?? []).map((job) => job.stop())]).then(() => {});
    jobs = isLeader ? startJobs() : undefined;
  }

  const loop = new Loop('Renewing the lease', async () => {
    const renewed = await db.$executeRaw`
      UPDATE lease SET holder = ${holder}, expires_at = clock_timestamp() + ${LEASE}
      WHERE holder = ${holder} OR expires_at <= clock_timestamp()`.catch((error: unknown) => {
      setLeading(false);
      throw error;
    });
    setLeading(renewed > 0);
    return RENEW_MS;
  }).wake();

  return {
    async stop() {
      await loop.stop();
      setLeading(false);
      await stopping;
      // If this fails, the lease runs out by itself.
      await db.lease.updateMany({ where: { holder }, data: { expiresAt: new Date(0) } }).catch(() => {});
    },
  };
}
