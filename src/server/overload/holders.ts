import { LRUCache } from 'lru-cache';
import { upTo } from '../../infra/cache-size.js';
import { Loop } from '../../infra/jobs/loop.js';
import { type Db, Prisma } from '../../infra/postgres/database.js';

const IDLE_MS = 50;
const POLL_MS = 400;
/** A long list is read less often, so that reading it stays a small part of the node's work. */
const REST_MS_PER_BUYER = 0.05;
/** Time to repeat a call whose reply was lost, and to see the paid order. */
const GRACE_MS = 60_000;
const ASKED_FOR_MS = 5000;
const MAX_HOLDERS = 200_000;

const holdersIn = (table: string, deadline: string): Prisma.Sql => Prisma.sql`
  SELECT coalesce(json_agg(buyer_id), '[]') AS ids FROM (
    SELECT buyer_id FROM ${Prisma.raw(table)}
    WHERE sale_id = ANY (ARRAY(SELECT sale_id FROM sale_items WHERE held > 0)) AND ${Prisma.raw(deadline)} IS NOT NULL
    LIMIT ${MAX_HOLDERS}) holders`;

/** The buyers who have a turn or a held order. Polls Postgres only while `isNeeded`, or soon after a call to `has`. */
export class Holders {
  private readonly ids = new LRUCache<string, true>({
    ...upTo(2 * MAX_HOLDERS),
    ttl: GRACE_MS,
    ttlResolution: 1000,
  });
  private readonly loops: Loop[];
  private askedAtMs = Number.NEGATIVE_INFINITY;

  constructor(db: Db, isNeeded: () => boolean) {
    // Two separate loops, so that reading many held orders does not delay noticing a new turn.
    this.loops = [holdersIn('line_entries', 'turn_ends_at'), holdersIn('orders', 'pay_by')].map((query) =>
      new Loop('Reading who holds a turn or an order', async () => {
        if (!isNeeded() && performance.now() > this.askedAtMs + ASKED_FOR_MS) return IDLE_MS;
        const [{ ids }] = await db.$queryRaw<[{ ids: string[] }]>(query);
        for (const id of ids) this.ids.set(id, true);
        return POLL_MS + ids.length * REST_MS_PER_BUYER;
      }).wake(),
    );
  }

  has(buyerId: string): boolean {
    this.askedAtMs = performance.now();
    return this.ids.has(buyerId);
  }

  async stop(): Promise<void> {
    await Promise.all(this.loops.map((loop) => loop.stop()));
  }
}
