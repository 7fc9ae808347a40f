import type { Tx } from '../platform/database.js';

/**
 * After Postgres's clock has been set back from `fromMs` to `nowMs`: what had happened by the old clock stays so,
 * and nothing waits for the clock to catch up. Holds and turns just last longer.
 */
export async function rewindTimes(tx: Tx, fromMs: number, nowMs: number): Promise<void> {
  const [before, now] = [new Date(fromMs), new Date(nowMs)];
  const skipped = { gt: now, lte: before };
  await tx.sale.updateMany({ where: { published: true, startsAt: skipped }, data: { startsAt: now } });
  await tx.sale.updateMany({ where: { published: true, endsAt: skipped }, data: { endsAt: now } });
  await tx.sale.updateMany({ where: { nextTurnMs: { gt: nowMs } }, data: { nextTurnMs: nowMs } });
  await tx.outboxRow.updateMany({ where: { dueAt: { gt: now } }, data: { dueAt: now } });
  await tx.webhookDelivery.updateMany({ where: { state: 'PENDING', dueAt: skipped }, data: { dueAt: now } });
  await tx.lease.updateMany({ data: { expiresAt: now } });
}
