import { setTimeout as sleep } from 'node:timers/promises';
import type { OnStop, Stoppable } from '../../src/infra/lifetime.js';
import { startInSteps } from '../../src/infra/lifetime.js';
import { queryOnce } from '../support/nodes.js';
import { until } from '../support/until.js';
import type { PostgresServer } from './postgres-server.js';
import { startPostgres } from './postgres-server.js';
import { StoreProxy } from './proxy.js';

/** Only processes crash here, never the machine, so nothing needs to reach the disk. */
const SETTINGS = ['fsync=off', 'wal_keep_size=256MB', 'wal_retrieve_retry_interval=100ms'];
const CANCEL_EVERY_MS = 50;

/** What becomes of the old primary in a failover, and so of the connections to it. */
export type OldPrimary = 'crashed' | 'silent' | 'read-only';

type Server = PostgresServer & Stoppable;

async function configure(url: string, setting: string, value: string): Promise<void> {
  await queryOnce(url, `ALTER SYSTEM SET ${setting} = '${value}'`);
  await queryOnce(url, 'SELECT pg_reload_conf()');
}

/**
 * Makes a primary's commits wait for its standby, and resolves when that has caught up. Call it after the standby was
 * copied, so that the standby does not wait for one of its own once it is promoted.
 */
export async function requireStandby(url: string): Promise<void> {
  const untilStandby = (condition: string): Promise<unknown> => {
    const sql = `SELECT FROM pg_stat_replication WHERE ${condition}`;
    return until(`the standby has ${condition}`, async () => (await queryOnce(url, sql)).length);
  };
  await configure(url, 'synchronous_standby_names', '*');
  await untilStandby("sync_state = 'sync'");
  const [now] = await queryOnce<{ lsn: string }>(url, 'SELECT pg_current_wal_flush_lsn() AS lsn');
  await untilStandby(`flush_lsn >= '${now?.lsn}'`);
}

/** A primary and its synchronous standby. The standby streams through a proxy, so a stall really keeps WAL from it. */
export class ReplicatedPostgres {
  private standby?: Server;
  private oldPrimary?: Server;
  private readonly addresses: StoreProxy[] = [];

  private constructor(
    private primary: Server,
    private readonly stream: StoreProxy,
  ) {}

  static async start(onStop: OnStop): Promise<ReplicatedPostgres> {
    const primary = await startInSteps((onPrimaryStop) => startPostgres(onPrimaryStop, SETTINGS));
    const pair = new ReplicatedPostgres(primary, await StoreProxy.start(primary.url));
    onStop(() => pair.stop());
    await pair.ensureStandby();
    return pair;
  }

  /** The URL of the current primary, which bypasses the proxies and their faults. */
  get url(): string {
    return this.primary.url;
  }

  /** A stable address for nodes, which a failover moves to the new primary. */
  async addAddress(): Promise<StoreProxy> {
    const address = await StoreProxy.start(this.url);
    this.addresses.push(address);
    return address;
  }

  stallReplication(): void {
    this.stream.stall();
  }

  resumeReplication(): void {
    this.stream.up();
  }

  /** While `work` runs, cancels every wait for the standby. Postgres reports those commits as done, with a warning. */
  async cancellingCommits<Result>(work: () => Promise<Result>): Promise<Result> {
    const sql = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    let isOver = false;
    const keepCancelling = async (): Promise<void> => {
      for (; !isOver; await sleep(CANCEL_EVERY_MS)) await queryOnce(this.url, sql);
    };
    const [result] = await Promise.all([work().finally(() => (isOver = true)), keepCancelling()]);
    return result;
  }

  crashPrimary(): Promise<void> {
    return this.primary.crash();
  }

  /** After a crash it shows every commit that it has, even those that never reached the standby. */
  startPrimary(): Promise<void> {
    return this.primary.start();
  }

  /** Promotes the standby and moves the addresses. Whatever a stall kept from it is lost. It has no standby until `ensureStandby`. */
  async failOver(old: OldPrimary): Promise<void> {
    const { primary, standby } = this;
    if (!standby) throw new Error('There is no standby to promote.');
    if (old === 'silent') for (const address of this.addresses) address.vanish();
    await (old === 'read-only' ? this.configure('default_transaction_read_only', 'on') : primary.crash());
    this.stream.down();
    await queryOnce(standby.url, 'SELECT pg_promote()');
    [this.oldPrimary, this.primary, this.standby] = [primary, standby, undefined];
    for (const proxy of [...this.addresses, this.stream]) proxy.moveTo(standby.url);
    for (const address of this.addresses) address.up();
  }

  /** After a failover, replaces the old primary with a fresh standby. Resolves when commits wait for a standby that has caught up. */
  async ensureStandby(): Promise<void> {
    await this.oldPrimary?.stop();
    this.stream.up();
    this.standby ??= await startInSteps((onStop) => this.primary.startStandby(this.stream.url, onStop));
    await requireStandby(this.url);
  }

  /** Changes a setting of the primary, for open connections too. */
  configure(setting: string, value: string): Promise<void> {
    return configure(this.url, setting, value);
  }

  private async stop(): Promise<void> {
    for (const proxy of [...this.addresses, this.stream]) proxy.close();
    for (const server of [this.standby, this.primary, this.oldPrimary]) await server?.stop();
  }
}
