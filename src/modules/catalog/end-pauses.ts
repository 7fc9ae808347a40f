import { startSweeps } from '../../infra/jobs/sweeps.js';
import type { Stoppable } from '../../infra/lifetime.js';
import type { Db } from '../../infra/postgres/database.js';
import type { SaleEditor } from './sale-editor.js';

/** The end of a sale ends its pause. Otherwise its holds would stand still for ever. */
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
