import { startSweeps } from '../../infra/jobs/sweeps.js';
import type { Stoppable } from '../../infra/lifetime.js';
import type { Db } from '../../infra/postgres/database.js';
import type { SaleEditor } from './sale-editor.js';

/** Ends the pause of a sale that has ended. Otherwise its holds would never expire. */
export const startEndingPauses = (db: Db, editor: SaleEditor): Stoppable =>
  startSweeps({
    name: 'Ending pauses',
    restMs: 500,
    async find() {
      const sales = await db.$queryRaw<{ id: string }[]>`
        SELECT id FROM sales WHERE published AND paused_at IS NOT NULL AND ends_at <= now()`;
      return sales.map(({ id }) => id);
    },
    sweep: async (saleId) => void (await editor.resume(saleId)),
  });
