import pg from 'pg';
import { Unavailable } from '../errors.js';
import { Semaphore } from '../semaphore.js';
import { warnSparingly } from '../telemetry/log.js';
import { DatabaseClient } from './database-client.js';
import type { OpenSockets } from './open-sockets.js';

/** How long a frozen process can keep a lock. */
export const IDLE_IN_TRANSACTION_MS = 2500;
const CONNECT_TIMEOUT_MS = 2000;
/**
 * A table can grow from one row to thousands in a second, and a plan that suited one row is then quadratic. Planning
 * again takes several milliseconds, so a connection does it soon only if it has been slow.
 */
const PLAN_LIFETIME_MS = { slow: 3000, quick: 60_000 };
/** Longer than the usual wait for a busy sale's lock, which planning again would only make longer. */
const SLOW_USE_MS = 250;

export interface PoolLimits {
  connections: number;
  statementMs: number;
  /** For a pool whose statements all look rows up by key, and are worth preparing. */
  byIndexOnly: boolean;
  /** Further settings of the planner. */
  planner?: Record<string, string>;
  /** While this holds, statements fail at once instead of each waiting out its own timeout. */
  isDown?: () => boolean;
  /** Makes the connections' sockets, so that they can be closed from outside. */
  sockets?: OpenSockets;
}

// Plans are made while a sale's tables are empty, and must still be good a second later.
const BY_INDEX_ONLY = {
  enable_seqscan: 'off',
  enable_hashjoin: 'off',
  enable_mergejoin: 'off',
  plan_cache_mode: 'force_generic_plan',
};

const settingsFor = ({ statementMs, byIndexOnly, planner }: PoolLimits): Record<string, string | number> => ({
  // Prisma's adapter shifts timestamps on a connection that is not in UTC.
  TimeZone: 'UTC',
  DateStyle: 'ISO',
  statement_timeout: statementMs,
  idle_in_transaction_session_timeout: IDLE_IN_TRANSACTION_MS,
  jit: 'off',
  // A commit that did not reach the standby is reported only as a warning.
  client_min_messages: 'warning',
  ...(byIndexOnly && BY_INDEX_ONLY),
  ...planner,
});

type Connected = (error: Error | undefined, client: pg.PoolClient | undefined, release: () => void) => void;

/** What Prisma's adapter accepts as a pool. A subclass decides where the connections come from. */
export abstract class ConnectionSource extends pg.Pool {
  abstract readonly limits: PoolLimits;
  /** The longest that `checkOut` takes. */
  abstract readonly maxWaitMs: number;
  abstract checkOut(): Promise<pg.PoolClient>;

  override connect(): Promise<pg.PoolClient>;
  override connect(callback: Connected): void;
  override connect(callback?: Connected): Promise<pg.PoolClient> | undefined {
    // Marked, as the one kind of failure after which the caller's statement has certainly not been sent.
    const connecting = this.checkOut().catch((cause: unknown) =>
      Promise.reject(new Unavailable('Postgres is unreachable.', { cause })),
    );
    if (!callback) return connecting;
    connecting.then(
      (client) => callback(undefined, client, client.release),
      (error: Error) => callback(error, undefined, () => {}),
    );
  }
}

export class Pool extends ConnectionSource {
  readonly maxWaitMs = CONNECT_TIMEOUT_MS;
  private readonly plans = new WeakMap<
    pg.PoolClient,
    { madeAtMs: number; lifetimeMs: number; usedAtMs: number }
  >();

  constructor(
    url: string,
    readonly limits: PoolLimits,
  ) {
    super({
      connectionString: url,
      application_name: 'flashgate',
      max: limits.connections,
      idleTimeoutMillis: 300_000,
      keepAlive: true,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      // For a Postgres that has gone silent, and so cannot report its own timeout.
      query_timeout: limits.statementMs + 500,
      Client: DatabaseClient,
      stream: limits.sockets?.create,
      onConnect: (client) => (client as DatabaseClient).applySettings(settingsFor(limits)),
    });
    this.on('error', (error) => warnSparingly('An idle Postgres connection broke', error));
    this.on('release', (_error, client) => {
      const plans = this.plans.get(client);
      if (plans && performance.now() - plans.usedAtMs > SLOW_USE_MS) plans.lifetimeMs = PLAN_LIFETIME_MS.slow;
    });
  }

  async checkOut(): Promise<pg.PoolClient> {
    if (this.limits.isDown?.()) throw new Error('It has stopped answering.');
    const client = await (pg.Pool.prototype.connect as () => Promise<pg.PoolClient>).call(this);
    const [plans, nowMs] = [this.plans.get(client), performance.now()];
    if (plans && nowMs < plans.madeAtMs + plans.lifetimeMs) {
      plans.usedAtMs = nowMs;
      return client;
    }
    if (!plans) client.on('error', () => {});
    this.plans.set(client, { madeAtMs: nowMs, lifetimeMs: PLAN_LIFETIME_MS.quick, usedAtMs: nowMs });
    if (!plans || (client as unknown as DatabaseClient).isPooled) return client;
    await client.query('DISCARD PLANS').catch((error: Error) => {
      client.release(error);
      throw error;
    });
    return client;
  }
}

/** Uses at most `connections` of a pool at a time, so that the rest are always left for its other users. */
export class PoolShare extends ConnectionSource {
  readonly limits: PoolLimits;
  readonly maxWaitMs: number;
  private readonly permits: Semaphore;

  constructor(
    private readonly pool: Pool,
    { connections, waitMs }: { connections: number; waitMs: number },
  ) {
    super();
    this.limits = pool.limits;
    this.maxWaitMs = waitMs + pool.maxWaitMs;
    this.permits = new Semaphore(connections, waitMs);
  }

  async checkOut(): Promise<pg.PoolClient> {
    if (this.limits.isDown?.()) throw new Error('It has stopped answering.');
    await this.permits.acquire();
    const client = await this.pool.checkOut().catch((error: unknown) => {
      this.permits.release();
      throw error;
    });
    // The pool gives the client a new `release` at each checkout.
    const { release } = client;
    client.release = (error) => {
      release(error);
      this.permits.release();
    };
    return client;
  }
}
