import { Batcher } from '../batcher.js';
import { Loop } from '../jobs/loop.js';
import type { Db, Tx } from './database.js';
import { transact } from './transact.js';

const POLL_MS = 400;

/**
 * Settings that the admin changes while nodes run: blocks, API keys and the entrance. Each node keeps them in memory
 * and polls one version number in Postgres, so a change needs neither Redis nor pub/sub.
 */
export class LiveSettings {
  private readonly reloads: (() => Promise<void>)[] = [];
  private version?: number;
  private readonly loop = new Loop('Reading the live settings', () =>
    this.refreshes.add(null).then(() => POLL_MS),
  );
  private readonly refreshes = new Batcher<null, undefined>({
    maxBatch: 1000,
    maxQueue: 1000,
    run: () => this.refresh(),
  });

  constructor(readonly db: Db) {}

  /** `reload` runs at the start, and after every change on any node. */
  follow(reload: () => Promise<void>): void {
    this.reloads.push(reload);
  }

  async start(): Promise<void> {
    await this.refreshes.add(null);
    this.loop.wake();
  }

  /** Changes run one at a time. When the promise resolves, the change applies on this node. */
  async change<Result>(work: (tx: Tx) => Promise<Result>): Promise<Result> {
    const result = await transact(this.db, async (tx) => {
      await tx.deployment.updateMany({ data: { controlsVersion: { increment: 1 } } });
      return work(tx);
    });
    await this.refreshes.add(null);
    return result;
  }

  /** Forces a reload. After a failover, Postgres may have lost changes and reached the same version with other ones. */
  forget(): void {
    this.version = undefined;
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  private async refresh(): Promise<[]> {
    const [{ controlsVersion }] = await this.db.$queryRaw<[{ controlsVersion: number }]>`
      SELECT controls_version AS "controlsVersion" FROM deployment`;
    if (controlsVersion !== this.version) await Promise.all(this.reloads.map((reload) => reload()));
    this.version = controlsVersion;
    return [];
  }
}
