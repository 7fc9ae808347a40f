import { type Db, Prisma } from '../../infra/postgres/database.js';
import type { TurnEvent } from '../fair-line/index.js';
import { eventsIn, type OrderEvent, type OrderEventGroup } from '../orders/index.js';

export type OutboxEvent = OrderEventGroup | TurnEvent;

export interface Delivery {
  seq: string;
  eventId: string;
  /** Including this one. */
  attempts: number;
  event: OrderEvent | TurnEvent;
}

export interface Attempted {
  seq: string;
  state: 'PENDING' | 'DELIVERED' | 'FAILED';
  error?: string;
  retryInMs?: number;
}

/** A delivered row is kept this long, so that an event is sent only once even if the outbox relays it twice. */
const KEEP_DELIVERED = Prisma.raw("interval '10 minutes'");

/** Gives each endpoint its own copy of the events that it wants, so that none waits for another. */
export async function queueDeliveries(db: Db, announced: OutboxEvent[]): Promise<void> {
  if ((await db.$executeRaw`SELECT FROM webhook_endpoints LIMIT 1`) === 0) return;
  const events = announced.flatMap<Delivery['event']>((event) =>
    'orderIds' in event ? eventsIn(event) : event,
  );
  await db.$executeRaw`
    INSERT INTO webhook_deliveries (endpoint_id, event_id, event)
    SELECT endpoint.id, concat_ws('_', e ->> 'orderId', e ->> 'version', e ->> 'ticket', e ->> 'turn', lower(e ->> 'event')), e
    FROM jsonb_array_elements(${JSON.stringify(events)}::jsonb) WITH ORDINALITY announced(e, n),
      (SELECT * FROM webhook_endpoints FOR KEY SHARE) endpoint
    WHERE (cardinality(endpoint.events) = 0 OR e ->> 'event' = ANY (endpoint.events))
      AND NOT (SELECT is_rehearsal FROM sales WHERE id = (e ->> 'saleId')::uuid)
    ORDER BY n
    ON CONFLICT DO NOTHING`;
}

/** Leases due deliveries for `leaseMs`. If this process dies, they become due again. */
export function leaseDeliveries(
  db: Db,
  endpointId: string,
  limit: number,
  leaseMs: number,
): Promise<Delivery[]> {
  return db.$queryRaw<Delivery[]>`
    UPDATE webhook_deliveries SET attempts = attempts + 1, due_at = now() + ${leaseMs}::float8 * interval '1 ms'
    WHERE seq = ANY (ARRAY(
      SELECT seq FROM webhook_deliveries
      WHERE endpoint_id = ${endpointId}::uuid AND state = 'PENDING' AND due_at <= now()
      ORDER BY due_at LIMIT ${limit} FOR UPDATE SKIP LOCKED))
    RETURNING seq::text, event_id AS "eventId", attempts, event`;
}

export async function recordAttempts(db: Db, attempts: Attempted[]): Promise<void> {
  await db.$executeRaw`
    UPDATE webhook_deliveries d
    SET state = a.state, last_error = a.error, due_at = now() + coalesce(a."retryInMs", 0) * interval '1 ms'
    FROM json_to_recordset(${JSON.stringify(attempts)}::json) a(seq bigint, state delivery_state, error text, "retryInMs" float8)
    WHERE d.seq = a.seq AND d.state = 'PENDING'`;
}

export async function forgetDelivered(db: Db): Promise<void> {
  await db.$executeRaw`
    DELETE FROM webhook_deliveries WHERE seq = ANY (ARRAY(
      SELECT old.seq FROM webhook_endpoints e, LATERAL (
        SELECT seq FROM webhook_deliveries
        WHERE endpoint_id = e.id AND state = 'DELIVERED' AND due_at < now() - ${KEEP_DELIVERED}
        LIMIT 5000 FOR UPDATE SKIP LOCKED) old))`;
}
