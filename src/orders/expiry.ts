import type { Db } from '../platform/database.js';
import type { Stoppable } from '../platform/lifetime.js';
import { warnSparingly } from '../platform/log.js';
import { Loop } from '../platform/loop.js';
import type { OrderDesk } from './order-desk.js';

const REST_MS = 250;
const SALES_AT_ONCE = 4;
const SALES_PER_LOOK = 200;

/** In any order, so that nodes start on different sales. */
const findSalesWithOverdueOrders = (db: Db): Promise<{ id: string }[]> => db.$queryRaw`
  SELECT id FROM sales s
  WHERE id IN (SELECT sale_id FROM sale_items WHERE held > 0)
    AND (SELECT pay_by FROM orders WHERE sale_id = s.id ORDER BY pay_by LIMIT 1) <= coalesce(paused_at, now())
  ORDER BY random() LIMIT ${SALES_PER_LOOK}`;

/** Puts the units of overdue orders back on sale. Deadlines are rows, so any node can, also after a restart. */
export function startExpiry(db: Db, desk: OrderDesk): Stoppable {
  const waiting = new Set<string>();
  const sweeps = new Map<string, Promise<void>>();

  // Nothing waits for a sweep, so a sale whose lock is stuck holds up only itself.
  function startSweeps(): void {
    for (const saleId of waiting) {
      if (sweeps.size === SALES_AT_ONCE) return;
      waiting.delete(saleId);
      if (!sweeps.has(saleId)) sweeps.set(saleId, sweep(saleId));
    }
  }

  async function sweep(saleId: string): Promise<void> {
    try {
      await desk.expireOverdue(saleId);
      if (waiting.size === 0) loop.wake();
    } catch (error) {
      warnSparingly('Expiring orders failed and will try again', error);
    }
    sweeps.delete(saleId);
    startSweeps();
  }

  const loop = new Loop('Looking for overdue orders', async () => {
    for (const { id } of await findSalesWithOverdueOrders(db)) waiting.add(id);
    startSweeps();
    return REST_MS;
  }).wake();

  return {
    async stop() {
      await loop.stop();
      waiting.clear();
      await Promise.all(sweeps.values());
    },
  };
}
