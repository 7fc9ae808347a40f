import type { Tx } from '../../infra/postgres/database.js';
import { OUTAGE_MS } from '../catalog/index.js';

/**
 * Call it after Postgres's clock was set back from `fromMs` to `nowMs`. What had happened by the old clock stays
 * in the past, and nothing waits for the clock to catch up. Holds and turns just last longer.
 */
export async function rewindTimes(tx: Tx, fromMs: number, nowMs: number): Promise<void> {
  const now = new Date(nowMs);
  const skipped = { gt: now, lte: new Date(fromMs) };
  // `fromMs` is the last stamp, and a sale may have opened or been ended just after it.
  const opened = [{ startsAt: skipped }, { startsAt: { gt: now }, secret: { not: null } }];
  const ended = { gt: now, lte: new Date(fromMs + OUTAGE_MS) };
  await tx.sale.updateMany({ where: { published: true, OR: opened }, data: { startsAt: now } });
  await tx.sale.updateMany({ where: { published: true, endsAt: ended }, data: { endsAt: now } });
  await tx.sale.updateMany({ where: { nextTurnMs: { gt: nowMs } }, data: { nextTurnMs: nowMs } });
  await tx.outboxRow.updateMany({ where: { dueAt: { gt: now } }, data: { dueAt: now } });
  await tx.webhookDelivery.updateMany({ where: { state: 'PENDING', dueAt: skipped }, data: { dueAt: now } });
  await tx.lease.updateMany({ data: { expiresAt: now } });
}
