import { createHash } from 'node:crypto';
import { PrismaPg } from '@prisma/adapter-pg';
import pg from 'pg';
import { Unavailable } from '../errors.js';
import { warnSparingly } from '../telemetry/log.js';
import { DatabaseClient } from './database-client.js';
import type { OpenSockets } from './open-sockets.js';
import { Prisma, PrismaClient } from './prisma/client.js';

export { Prisma };
export type Db = PrismaClient;
/** What storage functions take: the client itself, or a transaction that a use case opened. */
export type Tx = Prisma.TransactionClient;

/** Put first in a hot statement, this has each connection reuse its plan. */
export const PREPARED = Prisma.raw('/* prepared */');

/** How long a frozen process can keep a lock. */
export const IDLE_IN_TRANSACTION_MS = 2500;
const CONNECT_TIMEOUT_MS = 2000;
/** A table can grow from one row to thousands in a second, and a plan that suited one row is then quadratic. */
const PLAN_LIFETIME_MS = 1000;

export interface PoolLimits {
  connections: number;
  statementMs: number;
  /** For a pool whose statements all look rows up by key, and are worth preparing. */
  byIndexOnly: boolean;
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

const settingsFor = ({ statementMs, byIndexOnly }: PoolLimits): Record<string, string | number> => ({
  // Prisma's adapter shifts timestamps on a connection that is not in UTC.
  TimeZone: 'UTC',
  DateStyle: 'ISO',
  statement_timeout: statementMs,
  idle_in_transaction_session_timeout: IDLE_IN_TRANSACTION_MS,
  jit: 'off',
  // A commit that did not reach the standby is reported only as a warning.
  client_min_messages: 'warning',
  ...(byIndexOnly && BY_INDEX_ONLY),
});

type Connected = (error: Error | undefined, client: pg.PoolClient | undefined, release: () => void) => void;

class Pool extends pg.Pool {
  isDown?: () => boolean;
  private readonly plannedAtMs = new WeakMap<pg.PoolClient, number>();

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

  private async checkOut(): Promise<pg.PoolClient> {
    if (this.isDown?.()) throw new Error('It has stopped answering.');
    const client = await super.connect();
    if (performance.now() < (this.plannedAtMs.get(client) ?? 0) + PLAN_LIFETIME_MS) return client;
    if (!this.plannedAtMs.has(client)) client.on('error', () => {});
    this.plannedAtMs.set(client, performance.now());
    if ((client as unknown as DatabaseClient).isPooled) return client;
    await client.query('DISCARD PLANS').catch((error: Error) => {
      client.release(error);
      throw error;
    });
    return client;
  }
}

export function connectDatabase(url: string, limits: PoolLimits): Db {
  const pool = new Pool({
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
  pool.isDown = limits.isDown;
  const names = new Map<string, string>();
  const nameOf = (sql: string): string => {
    if (!names.has(sql)) names.set(sql, createHash('sha1').update(sql).digest('hex'));
    return names.get(sql) as string;
  };
  const adapter = new PrismaPg(pool, {
    disposeExternalPool: true,
    onPoolError: (error) => warnSparingly('An idle Postgres connection broke', error),
    statementNameGenerator: ({ sql }) =>
      limits.byIndexOnly && sql.startsWith(PREPARED.sql) ? nameOf(sql) : '',
  });
  return new PrismaClient({
    adapter,
    transactionOptions: { maxWait: CONNECT_TIMEOUT_MS + 500, timeout: limits.statementMs },
  });
}
