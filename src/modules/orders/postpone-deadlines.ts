import { NOW_MS, timeOf } from '../../infra/postgres/clock.js';
import type { Tx } from '../../infra/postgres/database.js';
import type { Downtime } from '../catalog/index.js';
import { publishChangesOf } from './order-events.js';

/** Extends a locked sale's holds by the length of a pause or an outage. One statement, because there may be many. */
export async function postponeDeadlines(
  tx: Tx,
  saleId: string,
  { fromMs, toMs, actor }: Downtime,
): Promise<void> {
  const [from, to] = [new Date(fromMs), new Date(toMs)];
  await tx.$executeRaw`
    WITH clock AS MATERIALIZED (SELECT ${NOW_MS} AS now_ms),
    postponed AS (
      UPDATE orders SET pay_by = pay_by + (${to}::timestamptz - greatest(${from}::timestamptz, created_at)), version = version + 1,
        updated_at = ${timeOf('now_ms')},
        history = history || jsonb_build_object(
          'event', 'ORDER_HOLD_EXTENDED', 'actor', ${actor}::text, 'at', now_ms, 'version', version + 1, 'status', status)
      FROM clock WHERE sale_id = ${saleId}::uuid AND pay_by > ${from}::timestamptz
      RETURNING id, sale_id, buyer_id, jsonb_build_array(history -> -1) AS new_history)
    SELECT ${publishChangesOf('postponed')}`;
}
