import type { Db } from '../platform/database.js';
import { Loop } from '../platform/loop.js';
import type { OrderDesk } from './order-desk.js';

const IDLE_REST_MS = 250;
const SALES_AT_ONCE = 3;

/** Puts the units of overdue orders back on sale. Deadlines are rows, so any node can, also after a restart. */
export function startExpiry(db: Db, desk: OrderDesk): Loop {
  return new Loop('Expiring orders', async () => {
    const due = await db.$queryRaw<{ id: string }[]>`
      SELECT id FROM sales s
      WHERE id IN (SELECT sale_id FROM sale_items WHERE held > 0)
        AND (SELECT pay_by FROM orders WHERE sale_id = s.id ORDER BY pay_by LIMIT 1) <= coalesce(paused_at, now())
      -- So that nodes start on different sales.
      ORDER BY random() LIMIT 60`;
    for (let start = 0; start < due.length; start += SALES_AT_ONCE) {
      await Promise.all(due.slice(start, start + SALES_AT_ONCE).map(({ id }) => desk.expireOverdue(id)));
    }
    return due.length > 0 ? 0 : IDLE_REST_MS;
  }).wake();
}
