import type { Tx } from '../platform/database.js';
import { storeOrderEvents } from './order-events.js';

/** Gives the held orders of a locked sale back the time that it spent paused. */
export async function postponeDeadlines(tx: Tx, saleId: string, byMs: number): Promise<void> {
  await tx.$executeRaw`
    WITH postponed AS (
      UPDATE orders SET pay_by = pay_by + ${byMs}::float8 * interval '1 ms', version = version + 1
      WHERE sale_id = ${saleId}::uuid AND status = 'HELD'
      RETURNING id, version, sale_id, buyer_id)
    ${storeOrderEvents('order.updated', 'postponed')}`;
}
