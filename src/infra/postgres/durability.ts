import { randomInt } from 'node:crypto';
import { Batcher } from '../batcher.js';
import { Unavailable } from '../errors.js';
import { Loop } from '../jobs/loop.js';
import { type Db, PREPARED } from './database.js';
import { type Primary, SERVER_ID } from './primary.js';

const PROBE_MS = 500;
/** Longer than a busy disk keeps a commit waiting. */
const MAX_COMMIT_MS = 2500;
/** Processes that share a row of `commit_probes` wait for each other's commits. */
const SLOTS = 256;

/**
 * Tracks whether Postgres can commit, and whether data that was read from it would survive a failover.
 *
 * A commit is normally invisible until the synchronous standby has it. But if that wait is cancelled, or the primary
 * restarts, everyone can read a change that the standby lacks. The write-ahead log is replicated in order, so a later
 * commit that reaches the standby (a probe) proves that everything read before it is there too.
 */
export class Durability {
  private readonly slot = randomInt(SLOTS);
  /** When the first probe since the last good one was sent. */
  private unprovenSinceMs?: number;
  private readonly loop = new Loop('Probing commits', () => this.probes.add(null).then(() => PROBE_MS));
  /** Each probe returns the id of the server that committed it. */
  private readonly probes = new Batcher<null, string>({
    maxBatch: 50_000,
    maxQueue: 50_000,
    run: async (callers) => Array(callers.length).fill(await this.probe()),
  });

  constructor(
    private readonly db: Db,
    private readonly primary: Primary,
  ) {}

  /** Starts regular probes. Without them, only calls to `replicated` update `canCommit`. */
  start(): void {
    this.loop.wake();
  }

  get canCommit(): boolean {
    if (this.primary.isUnreachable || this.primary.server.isReadOnly) return false;
    return this.unprovenSinceMs === undefined || performance.now() - this.unprovenSinceMs < MAX_COMMIT_MS;
  }

  /** Returns the result of `read` once it is replicated, or fails with `Unavailable`. No wait if `matters` is false. */
  async replicated<Result>(
    read: () => Result | Promise<Result>,
    matters: (result: Result) => boolean = () => true,
  ): Promise<Result> {
    const before = this.primary.server;
    const result = await read();
    if (!(before.hasSynchronousStandby || this.primary.server.hasSynchronousStandby) || !matters(result))
      return result;
    if (!this.canCommit) throw new Unavailable('Postgres cannot commit.');
    const serverId = await this.probes.add(null).catch((cause: unknown) => {
      throw new Unavailable('What was read is not known to be replicated.', { cause });
    });
    if (serverId !== before.id) throw new Unavailable('Postgres was replaced during the call.');
    return result;
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  private async probe(): Promise<string> {
    this.unprovenSinceMs ??= performance.now();
    // While the standby is down, the first probe keeps the row locked. Later probes time out, so sessions do not pile up.
    const [{ serverId }] = await this.db.$queryRaw<[{ serverId: string }]>`${PREPARED}
      INSERT INTO commit_probes VALUES (${this.slot}::int) ON CONFLICT (slot) DO UPDATE SET slot = excluded.slot
      RETURNING ${SERVER_ID} AS "serverId"`;
    this.unprovenSinceMs = undefined;
    return serverId;
  }
}
