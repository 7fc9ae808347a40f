import { EventEmitter } from 'node:events';
import { Loop } from '../jobs/loop.js';
import { log } from '../telemetry/log.js';
import { Clock } from './clock.js';
import { connectDatabase, type Db, Prisma } from './database.js';
import { OpenSockets } from './open-sockets.js';

const PROBE_MS = 500;
/** Several probes at start-up make the clock more exact. */
const FIRST_PROBES = 5;
/** After a failed probe, how long the other connections have to show that they still work. */
const SILENCE_MS = 2000;

/** Changes after a restart or a failover, which are the only times that Postgres can lose commits. */
export const SERVER_ID = Prisma.sql`extract(epoch FROM pg_postmaster_start_time())::text`;

interface Server {
  id: string;
  isReadOnly: boolean;
  hasSynchronousStandby: boolean;
}

/** Watches the server behind DATABASE_URL: its clock, whether it answers, and whether another has taken its place. */
export class Primary extends EventEmitter<{ replaced: [] }> {
  readonly clock = new Clock();
  /** The sockets of all of this process's pools. */
  readonly poolSockets = new OpenSockets();
  /** As last seen. Set by `start`. */
  server!: Server;
  private failuresInARow = 0;
  private readonly ownSockets = new OpenSockets();
  /** A separate connection, so that a failed probe means that Postgres is down, and not that a pool is busy. */
  private readonly db: Db;
  private readonly loop = new Loop('Probing Postgres', () => this.watch());

  constructor(url: string) {
    super();
    this.db = connectDatabase(url, {
      connections: 1,
      statementMs: 500,
      byIndexOnly: false,
      sockets: this.ownSockets,
    });
  }

  async start(): Promise<void> {
    for (let i = 0; i < FIRST_PROBES; i++) this.server = await this.probe();
    this.loop.wake();
  }

  /** Needs two failures in a row, because a stall of this process can cause one. */
  get isUnreachable(): boolean {
    return this.failuresInARow >= 2;
  }

  async stop(): Promise<void> {
    await this.loop.stop();
    await this.db.$disconnect();
  }

  private async watch(): Promise<number> {
    const server = await this.probe().catch((error: unknown) => {
      this.failuresInARow++;
      // A server that loses power resets no connections, so each statement would wait for its whole timeout.
      this.poolSockets.closeIfSilentFor(SILENCE_MS);
      throw error;
    });
    const isReplaced = server.id !== this.server.id;
    if (isReplaced || server.isReadOnly !== this.server.isReadOnly) this.poolSockets.closeAll();
    // The address may lead to a new primary by now, but only a new connection can tell.
    if (server.isReadOnly) this.ownSockets.closeAll();
    this.server = server;
    this.failuresInARow = 0;
    if (isReplaced) {
      log.warn('Postgres has restarted or failed over. All cached data is read again.');
      this.emit('replaced');
    }
    return PROBE_MS;
  }

  private async probe(): Promise<Server> {
    const sentMs = performance.now();
    const [{ nowMs, ...server }] = await this.db.$queryRaw<[Server & { nowMs: number }]>`
      SELECT (extract(epoch FROM clock_timestamp()) * 1000)::float8 AS "nowMs", ${SERVER_ID} AS id,
        current_setting('transaction_read_only')::boolean AS "isReadOnly",
        current_setting('synchronous_standby_names') <> '' AS "hasSynchronousStandby"`;
    this.clock.adjust(nowMs, sentMs);
    return server;
  }
}
