import { Loop } from '../../infra/jobs/loop.js';
import type { Db } from '../../infra/postgres/database.js';
import { sqlName } from '../../infra/postgres/sql-functions.js';

const REST_MS = 5000;

/** Keeps `paid_units` small, and lets `sale_items.held` return to 0, which tells other jobs to skip the sale. */
export const startRollingUpPaidUnits = (db: Db): Loop =>
  new Loop('Rolling up paid units', async () => {
    const sales = await db.$queryRaw<{ id: string }[]>`
      SELECT DISTINCT sale_id AS id FROM sale_items WHERE id IN (SELECT item_id FROM paid_units)`;
    for (const { id } of sales) await db.$executeRaw`SELECT ${sqlName('roll_up_paid_units')}(${id}::uuid)`;
    return REST_MS;
  }).wake();
