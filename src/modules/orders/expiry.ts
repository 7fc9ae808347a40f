import { setTimeout as sleep } from 'node:timers/promises';
import { startSweeps } from '../../infra/jobs/sweeps.js';
import type { Stoppable } from '../../infra/lifetime.js';
import type { Db } from '../../infra/postgres/database.js';
import { Prisma } from '../../infra/postgres/database.js';
import { EXPIRY_CLOCK } from '../catalog/index.js';
import type { OrderCommandQueue } from './order-command-queue.js';

const SALES_PER_SWEEP = 200;
const REST_MS = 250;

/** A query for each sale that has an overdue order, and for how long. */
export const OVERDUE_SALES = Prisma.sql`
  SELECT id, overdue_for FROM sales s, LATERAL (
    SELECT ${EXPIRY_CLOCK} - pay_by AS overdue_for FROM orders WHERE sale_id = s.id ORDER BY pay_by LIMIT 1) first_due
  WHERE id IN (SELECT sale_id FROM sale_items WHERE held > 0) AND overdue_for >= interval '0'`;

/** Puts the units of overdue orders back on sale. Deadlines are stored, so any node can do this, also after a restart. */
export const startExpiry = (db: Db, orderCommands: OrderCommandQueue): Stoppable =>
  startSweeps({
    name: 'Expiring orders',
    restMs: REST_MS,
    async find() {
      // In random order, so that nodes start on different sales.
      const sales = await db.$queryRaw<{ id: string }[]>`
        SELECT id FROM (${OVERDUE_SALES}) overdue ORDER BY random() LIMIT ${SALES_PER_SWEEP}`;
      return sales.map(({ id }) => id);
    },
    async sweep(saleId) {
      // A process that was too late leaves the next batches to the one that was first.
      if (!(await orderCommands.expireOverdue(saleId))) await sleep(REST_MS);
    },
  });
