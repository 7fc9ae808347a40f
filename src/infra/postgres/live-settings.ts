import { Batcher } from '../batcher.js';
import { Loop } from '../jobs/loop.js';
import type { Db, Tx } from './database.js';
import { transact } from './transact.js';

const POLL_MS = 400;

/**
 * Settings that the admin changes while nodes run: blocks, keys, the entrance. Each node keeps them in
 * memory and polls one version number in Postgres, so a change needs neither Redis nor any news.
 */
export class LiveSettings {
  private readonly reloads: (() => Promise<void>)[] = [];
  private version?: number;
  private readonly loop = new Loop('Reading the controls', () =>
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

  /** Changes take turns, and are in force on this node by the time that this resolves. */
  async change<Result>(work: (tx: Tx) => Promise<Result>): Promise<Result> {
    const result = await transact(this.db, async (tx) => {
      await tx.deployment.updateMany({ data: { controlsVersion: { increment: 1 } } });
      return work(tx);
    });
    await this.refreshes.add(null);
    return result;
  }

  /** For when Postgres may have gone back, and could reach the same version again by other changes. */
  forget(): void {
    this.version = undefined;
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  private async refresh(): Promise<[]> {
    const { controlsVersion } = await this.db.deployment.findFirstOrThrow({
      select: { controlsVersion: true },
    });
    if (controlsVersion !== this.version) await Promise.all(this.reloads.map((reload) => reload()));
    this.version = controlsVersion;
    return [];
  }
}
