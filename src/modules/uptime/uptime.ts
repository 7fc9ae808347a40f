import { Batcher, ROW_LIMITS } from '../../infra/batcher.js';
import { Loop } from '../../infra/jobs/loop.js';
import { msOf, NOW_MS } from '../../infra/postgres/clock.js';
import { PREPARED, type Tx } from '../../infra/postgres/database.js';
import { transact } from '../../infra/postgres/transact.js';
import type { Stores } from '../../infra/stores.js';
import { log } from '../../infra/telemetry/log.js';
import { OUTAGE_MS, takeSaleLock } from '../catalog/index.js';
import { postponeHoldsAndTurns } from './postpone.js';
import { rewindTimes } from './rewind-times.js';

const STAMP_MS = 500;

/** Extends every hold and turn by the time that has passed since `servedAtMs`. */
async function creditOutage(tx: Tx, servedAtMs: number): Promise<void> {
  const sales = await tx.$queryRaw<{ id: string }[]>`
    SELECT DISTINCT sale_id AS id FROM sale_items WHERE held > 0 ORDER BY id`;
  for (const { id } of sales) {
    const nowMs = await takeSaleLock(tx, id);
    // The time after the start of a pause is credited when that pause ends.
    const { pausedAt } = await tx.sale.findUniqueOrThrow({ where: { id }, select: { pausedAt: true } });
    const toMs = pausedAt?.getTime() ?? nowMs;
    if (toMs > servedAtMs) await postponeHoldsAndTurns(tx, id, { fromMs: servedAtMs, toMs, actor: 'SYSTEM' });
  }
}

/** Runs in one transaction, so that no deadline expires before it is extended, and each is extended only once. */
async function closeGap(tx: Tx): Promise<number> {
  const [{ servedAtMs, nowMs }] = await tx.$queryRaw<[{ servedAtMs: number; nowMs: number }]>`
    SELECT (${msOf('served_at')})::float8 AS "servedAtMs", ${NOW_MS} AS "nowMs"
    FROM (SELECT served_at FROM uptime FOR UPDATE) locked`;
  const gapMs = nowMs - servedAtMs;
  if (gapMs > OUTAGE_MS) await creditOutage(tx, servedAtMs);
  if (gapMs < -OUTAGE_MS) await rewindTimes(tx, servedAtMs, nowMs);
  await tx.$executeRaw`UPDATE uptime SET served_at = clock_timestamp()`;
  return gapMs;
}

/**
 * Every node that serves buyers writes a timestamp (a stamp) to one row twice a second. A gap between stamps is an
 * outage: no node was up, or none could commit. The first node that recovers extends holds and turns by the gap.
 */
export class Uptime {
  private readonly loop = new Loop('Stamping the uptime', () => this.stamp().then(() => STAMP_MS));
  private readonly stamps = new Batcher<null, undefined>({ ...ROW_LIMITS, run: () => this.write() });

  constructor(private readonly stores: Stores) {}

  start(): void {
    this.loop.wake();
  }

  /** Resolves once the stamp is later than this call, and any earlier outage has been credited. */
  stamp(): Promise<unknown> {
    return this.stamps.add(null);
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  private async write(): Promise<[]> {
    const { db, jobsDb, durability } = this.stores;
    // Wait for the standby first. A stamp that it never received would still become visible, and hide the outage.
    await durability.replicated(() => undefined);
    const stamped = await db.$executeRaw`${PREPARED}
      UPDATE uptime SET served_at = clock_timestamp() WHERE abs(${NOW_MS} - ${msOf('served_at')}) <= ${OUTAGE_MS}::int`;
    const gapMs = stamped > 0 ? 0 : await transact(jobsDb, closeGap);
    if (gapMs > OUTAGE_MS) log.info({ ms: gapMs }, 'Holds and turns were extended after an outage.');
    if (gapMs < -OUTAGE_MS) log.warn({ ms: -gapMs }, "Postgres's clock has been set back.");
    return [];
  }
}
