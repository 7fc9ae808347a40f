import { startSweeps } from '../../infra/jobs/sweeps.js';
import type { Stoppable } from '../../infra/lifetime.js';
import type { Db } from '../../infra/postgres/database.js';
import { withSaleLock } from '../catalog/index.js';
import { resetStock } from '../inventory/index.js';

/** Deletes the orders of ended rehearsals, even if `flashgate rehearse` was killed. The empty sale stays, unlisted. */
export const startClearingRehearsals = (db: Db): Stoppable =>
  startSweeps({
    name: 'Clearing rehearsals',
    restMs: 1000,
    async find() {
      const sales = await db.$queryRaw<{ id: string }[]>`
        SELECT id FROM sales s WHERE is_rehearsal AND ends_at <= now() AND (SELECT true FROM holdings WHERE sale_id = s.id LIMIT 1)`;
      return sales.map(({ id }) => id);
    },
    sweep: (saleId) =>
      withSaleLock(db, saleId, async (tx) => {
        await tx.payment.deleteMany({ where: { order: { saleId } } });
        await tx.order.deleteMany({ where: { saleId } });
        await tx.abuseSignals.deleteMany({ where: { saleId } });
        await resetStock(tx, saleId);
      }),
  });
