import { Gauge, Registry } from 'prom-client';
import { Batcher, ROW_LIMITS } from '../../infra/batcher.js';
import { type Db, Prisma } from '../../infra/postgres/database.js';
import { pingRedis } from '../../infra/redis/redis.js';
import type { Stores } from '../../infra/stores.js';
import { metrics } from '../../infra/telemetry/metrics.js';
import { reportMetrics } from '../../infra/telemetry/worker-metrics.js';
import { OVERDUE_SALES } from '../../modules/orders/index.js';
import type { Entrance } from '../overload/entrance.js';
import type { SocketQuota } from '../overload/socket-quota.js';

const SHARED_GAUGES = {
  postgres_up: 'Whether Postgres can commit.',
  redis_up: 'Whether Redis answered this scrape.',
  outbox_age_seconds: 'How long the oldest event has waited to be relayed.',
  overdue_seconds: 'How long the most overdue hold has waited to be expired.',
  webhooks_pending: 'Webhooks that are due or wait for a retry.',
  webhooks_failed: 'Webhooks that were given up.',
};
type Readings = Partial<Record<keyof typeof SHARED_GAUGES, number>>;

async function readPostgres(db: Db): Promise<Readings> {
  const count = (state: string): Prisma.Sql => Prisma.sql`(
    SELECT count(*)::float8 FROM webhook_deliveries
    WHERE endpoint_id = ANY (ARRAY(SELECT id FROM webhook_endpoints)) AND state = ${state}::delivery_state)`;
  const [readings] = await db.$queryRaw<[Readings]>`
    SELECT ${count('PENDING')} AS webhooks_pending, ${count('FAILED')} AS webhooks_failed,
      greatest(extract(epoch FROM now() - (SELECT created_at FROM outbox ORDER BY id LIMIT 1)), 0)::float8 AS outbox_age_seconds,
      (SELECT greatest(extract(epoch FROM max(overdue_for)), 0)::float8 FROM (${OVERDUE_SALES}) overdue) AS overdue_seconds`;
  return readings;
}

/** The metrics that are read from the stores, and so are the same on every node. */
async function sharedMetrics({ db, redis, durability }: Stores): Promise<string> {
  const parts: Readings[] = await Promise.all([
    readPostgres(db).then(
      (readings) => ({ ...readings, postgres_up: Number(durability.canCommit) }),
      () => ({ postgres_up: 0 }),
    ),
    pingRedis(redis).then((isUp) => ({ redis_up: Number(isUp) })),
  ]);
  const shared = new Registry();
  for (const [name, value] of parts.flatMap((part) => Object.entries(part))) {
    const help = SHARED_GAUGES[name as keyof Readings];
    new Gauge({ name: `flashgate_${name}`, help, registers: [shared] }).set(value);
  }
  return shared.metrics();
}

/** Returns a function that reads all metrics in Prometheus's text format. Simultaneous scrapes share one reading. */
export function scraper(stores: Stores, entrance: Entrance, quota: SocketQuota): () => Promise<string> {
  const nodeMetrics = reportMetrics(() => {
    metrics.turnedAway.reset();
    metrics.turnedAway.inc(entrance.turnedAway);
    metrics.inFlight.set(entrance.inFlight);
    metrics.loopDelaySeconds.set(entrance.loopDelayMs / 1000);
    metrics.sockets.set(quota.open);
  });
  const scrapes = new Batcher<null, string>({
    ...ROW_LIMITS,
    async run(callers) {
      const text = (await Promise.all([nodeMetrics(), sharedMetrics(stores)])).join('\n');
      return callers.map(() => text);
    },
  });
  return () => scrapes.add(null);
}
