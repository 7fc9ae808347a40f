import { type Db, PREPARED, Prisma } from '../postgres/database.js';
import { Loop } from './loop.js';

/** A relay that dies holding rows delays them by this much. */
const LEASE = Prisma.raw("interval '3 seconds'");
const MAX_ROWS = 100;
const IDLE_REST_MS = 100;
const BUSY_REST_MS = 50;

/** The transactional outbox's relay. Passes each event to `deliver` at least once, in any order. Every process runs one. */
export function startRelay<Event>(db: Db, deliver: (events: Event[]) => Promise<void>): Loop {
  return new Loop('The outbox relay', async () => {
    const rows = await db.$queryRaw<{ id: bigint; events: Event[] }[]>`${PREPARED}
      UPDATE outbox SET due_at = now() + ${LEASE}
      WHERE id = ANY (ARRAY(
        SELECT id FROM outbox WHERE due_at <= now() ORDER BY due_at LIMIT ${MAX_ROWS} FOR UPDATE SKIP LOCKED))
      RETURNING id, events`;
    if (rows.length === 0) return IDLE_REST_MS;
    await deliver(rows.flatMap((row) => row.events));
    await db.$executeRaw`DELETE FROM outbox WHERE id = ANY (${rows.map((row) => row.id)}::bigint[])`;
    return rows.length === MAX_ROWS ? 0 : BUSY_REST_MS;
  }).wake();
}
