import { randomUUID } from 'node:crypto';
import { Unavailable } from '../../infra/errors.js';
import { Loop } from '../../infra/jobs/loop.js';
import type { Stores } from '../../infra/stores.js';

const REST_MS = 1000;
/** A process that has not reported for this long has stopped, so its buyers no longer count as online. */
const ONLINE_FOR_MS = 3500;
const KEPT_MS = 7 * 86_400_000;

export interface SaleActivity {
  buyersOnline: number;
  orders: number;
  refusals: { code: string; count: number }[];
}

const keyOf = (saleId: string): string => `{${saleId}}:activity`;

/** Counts each sale's traffic across all processes. It is only for charts, so it is harmless if Redis loses it. */
export class Activity {
  private readonly processId = randomUUID().slice(0, 8);
  private unsaved = new Map<string, Record<string, number>>();
  private readonly loop = new Loop('Saving activity', () => this.save());

  constructor(
    private readonly stores: Pick<Stores, 'redis' | 'clock'>,
    /** Keeps made-up ids out of Redis. */
    private readonly isKnown: (saleId: string) => boolean,
    /** By sale. */
    private readonly countOnline: () => Map<string, number>,
  ) {
    this.loop.wake();
  }

  /** `outcome` is a refusal's code, or ORDER. */
  notePurchase(saleId: string, outcome: string): void {
    if (!this.unsaved.has(saleId) && !this.isKnown(saleId)) return;
    const counts = this.unsaved.get(saleId) ?? {};
    counts[outcome] = (counts[outcome] ?? 0) + 1;
    this.unsaved.set(saleId, counts);
  }

  async of(saleId: string): Promise<SaleActivity> {
    const { redis, clock } = this.stores;
    const fields = await redis.hgetall(keyOf(saleId)).catch((cause: unknown) => {
      throw new Unavailable('Redis is unreachable.', { cause });
    });
    const activity: SaleActivity = { buyersOnline: 0, orders: 0, refusals: [] };
    for (const [field, value] of Object.entries(fields).sort()) {
      const [count = 0, atMs] = value.split(' ').map(Number);
      if (atMs) activity.buyersOnline += clock.nowMs() - atMs < ONLINE_FOR_MS ? count : 0;
      else if (field === 'ORDER') activity.orders = count;
      else activity.refusals.push({ code: field, count });
    }
    return activity;
  }

  async stop(): Promise<void> {
    await this.loop.stop();
    await this.save();
  }

  private async save(): Promise<number> {
    const { redis, clock } = this.stores;
    const [purchases, online] = [this.unsaved, this.countOnline()];
    this.unsaved = new Map();
    const writes = [...new Set([...purchases.keys(), ...online.keys()])].flatMap((saleId) => [
      ...Object.entries(purchases.get(saleId) ?? {}).map(([code, count]) =>
        redis.hincrby(keyOf(saleId), code, count),
      ),
      redis.hset(keyOf(saleId), `online:${this.processId}`, `${online.get(saleId) ?? 0} ${clock.nowMs()}`),
      redis.pexpire(keyOf(saleId), KEPT_MS),
    ]);
    await Promise.allSettled(writes);
    return REST_MS;
  }
}
