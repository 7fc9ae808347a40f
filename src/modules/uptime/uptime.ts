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

/** Gives every hold and turn the time that has passed since `servedAtMs`. */
async function creditOutage(tx: Tx, servedAtMs: number): Promise<void> {
  const sales = await tx.$queryRaw<{ id: string }[]>`
    SELECT DISTINCT sale_id AS id FROM sale_items WHERE held > 0 ORDER BY id`;
  for (const { id } of sales) {
    const nowMs = await takeSaleLock(tx, id);
    // From the start of a pause on, it is the end of that pause which gives the time back.
    const { pausedAt } = await tx.sale.findUniqueOrThrow({ where: { id }, select: { pausedAt: true } });
    const toMs = pausedAt?.getTime() ?? nowMs;
    if (toMs > servedAtMs) await postponeHoldsAndTurns(tx, id, { fromMs: servedAtMs, toMs, actor: 'SYSTEM' });
  }
}

/** One transaction, so that deadlines stand still until they have been moved, and are moved once. */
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
 * Every node that serves buyers stamps one row twice a second. A gap in the stamps is an outage, whatever its cause:
 * no node was up, or none could commit. The first node to come back gives that time to the holds and turns.
 */
export class Uptime {
  private readonly loop = new Loop('Stamping the uptime', () => this.stamp().then(() => STAMP_MS));
  private readonly stamps = new Batcher<null, undefined>({ ...ROW_LIMITS, run: () => this.write() });

  constructor(private readonly stores: Stores) {}

  start(): void {
    this.loop.wake();
  }

  /** Resolves once the stamp is later than this call, and any outage before it has been given back. */
  stamp(): Promise<unknown> {
    return this.stamps.add(null);
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  private async write(): Promise<[]> {
    const { db, backOfficeDb, durability } = this.stores;
    // A stamp that the standby never got would still become visible, and hide the outage.
    await durability.replicated(() => undefined);
    const stamped = await db.$executeRaw`${PREPARED}
      UPDATE uptime SET served_at = clock_timestamp() WHERE abs(${NOW_MS} - ${msOf('served_at')}) <= ${OUTAGE_MS}::int`;
    const gapMs = stamped > 0 ? 0 : await transact(backOfficeDb, closeGap);
    if (gapMs > OUTAGE_MS)
      log.info({ ms: gapMs }, 'Holds and turns got back the time in which no node served.');
    if (gapMs < -OUTAGE_MS) log.warn({ ms: -gapMs }, "Postgres's clock has been set back.");
    return [];
  }
}
