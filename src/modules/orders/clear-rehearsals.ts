import { startSweeps } from '../../infra/jobs/sweeps.js';
import type { Stoppable } from '../../infra/lifetime.js';
import type { Db } from '../../infra/postgres/database.js';
import { Prisma } from '../../infra/postgres/database.js';
import { withSaleLock } from '../catalog/index.js';

/** Deletes the orders of rehearsals that have ended, even if the command that ran one was killed. The empty sale stays, unlisted. */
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
        for (const table of ['orders', 'holdings', 'sightings'])
          await tx.$executeRaw`DELETE FROM ${Prisma.raw(table)} WHERE sale_id = ${saleId}::uuid`;
        await tx.saleItem.updateMany({ where: { saleId }, data: { held: 0, sold: 0 } });
        await tx.sale.updateMany({ where: { id: saleId }, data: { stockVersion: { increment: 1 } } });
      }),
  });
