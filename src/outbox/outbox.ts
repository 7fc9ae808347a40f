import { type Db, PREPARED, Prisma } from '../platform/database.js';
import { Loop } from '../platform/loop.js';

/** A relay that dies holding rows delays them by this much. */
const LEASE = Prisma.raw("interval '3 seconds'");
const MAX_ROWS = 100;
const IDLE_REST_MS = 100;
const BUSY_REST_MS = 50;

/** Numbers a query's rows into the outbox rows that they will share. */
export const CHUNK = Prisma.sql`(row_number() OVER () - 1) / 500 AS chunk`;

/**
 * A statement that stores `events`, a query with a `CHUNK` and a JSON column named `event`. Run it in the
 * statement or transaction that makes the change, so that neither commits without the other.
 */
export const storeEvents = (events: Prisma.Sql): Prisma.Sql => Prisma.sql`
  INSERT INTO outbox (events) SELECT json_agg(event) FROM (${events}) e GROUP BY chunk`;

/** Hands every stored event to `deliver` at least once, in no set order. Every process runs one. */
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
