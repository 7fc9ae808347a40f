import { LRUCache } from 'lru-cache';
import type { Context } from '../../api/context.js';
import { notFound } from '../../api/errors.js';
import { Batcher, ROW_LIMITS } from '../../infra/batcher.js';
import { Unavailable } from '../../infra/errors.js';
import { CLAIM_MS } from '../../infra/redis/gate.js';
import type { Stores } from '../../infra/stores.js';
import { metrics } from '../../infra/telemetry/metrics.js';
import type { WalletGate } from '../wallet/index.js';
import { type Command, expire } from './order-commands.js';
import type { OrderReader } from './order-reader.js';
import { type OrderSnapshot, readOverdueSnapshots } from './order-snapshots.js';
import { OrderUnitOfWork } from './order-unit-of-work.js';
import { type OrderWrite, saveOrders, type Verdict } from './save-orders.js';

/** An order that the caller may change. After the deadline, the change is refused. */
export interface LoadedOrder {
  snapshot: OrderSnapshot;
  deadlineMs: number;
  reload(): Promise<OrderSnapshot>;
}

/** Runs every change to an existing order, with optimistic concurrency: read, decide, save, and repeat on a conflict. */
export class OrderCommandQueue {
  /** Two for each sale, so that a payment is never in a batch that waits for the sale's lock. */
  private readonly queues = new LRUCache<string, Batcher<OrderWrite, Verdict>>({
    max: 10_000,
    memoMethod: () => new Batcher({ ...ROW_LIMITS, run: (writes) => this.commit(writes) }),
  });

  constructor(
    private readonly stores: Stores,
    private readonly reader: OrderReader,
    private readonly walletGate: WalletGate,
    private readonly stampUptime: () => Promise<unknown>,
  ) {}

  async loadOrder(context: Context, id: string, field = 'orderId'): Promise<LoadedOrder> {
    const deadlineMs = this.stores.clock.nowMs() + CLAIM_MS;
    const reload = async (): Promise<OrderSnapshot> =>
      (await this.reader.findSnapshot(context, id)) ?? Promise.reject(notFound(field, 'order'));
    const snapshot = await reload();
    const { order, nowMs, isOverdue } = snapshot;
    if (isOverdue || order.payBy === null || nowMs < order.payBy) return { snapshot, deadlineMs, reload };
    // Only an uptime stamp after `payBy` proves that the hold did not expire during an outage.
    await this.stampUptime();
    return { snapshot: await reload(), deadlineMs, reload };
  }

  async submit<Result>(loaded: LoadedOrder, command: Command<Result>): Promise<Result> {
    const { deadlineMs, reload } = loaded;
    for (let { snapshot } = loaded; snapshot.nowMs < deadlineMs; snapshot = await reload()) {
      if (snapshot.isOverdue) {
        await this.attempt(snapshot, expire, deadlineMs);
        continue;
      }
      const { result, verdict } = await this.attempt(snapshot, command, deadlineMs);
      if (verdict === 'saved') return result;
      if (verdict === 'rejected' && command.onRejected) return command.onRejected();
    }
    throw new Unavailable('The change waited past its deadline.');
  }

  async run<Result>(context: Context, orderId: string, command: Command<Result>): Promise<Result> {
    return this.submit(await this.loadOrder(context, orderId), command);
  }

  /** Expires one batch of a sale's overdue orders. False if other processes have changed all of them first. */
  async expireOverdue(saleId: string): Promise<boolean> {
    const overdue = await readOverdueSnapshots(this.stores.db, saleId, ROW_LIMITS.maxBatch);
    const attempts = await Promise.all(
      overdue.map((snapshot) => this.attempt(snapshot, expire, snapshot.nowMs + CLAIM_MS)),
    );
    return attempts.some(({ verdict }) => verdict === 'saved');
  }

  private async attempt<Result>(
    snapshot: OrderSnapshot,
    command: Command<Result>,
    deadlineMs: number,
  ): Promise<{ result: Result; verdict: Verdict }> {
    const unitOfWork = new OrderUnitOfWork(snapshot);
    const result = command.decide(snapshot.order, unitOfWork);
    const queue = this.queues.memo(`${snapshot.order.saleId} ${unitOfWork.needsSaleLock}`);
    return { result, verdict: await queue.add({ unitOfWork, deadlineMs }) };
  }

  private async commit(writes: OrderWrite[]): Promise<Verdict[]> {
    metrics.batchSizes.observe({ kind: 'order_changes' }, writes.length);
    const { verdicts, balances } = await saveOrders(this.stores.db, writes);
    this.walletGate.learn(balances);
    return verdicts;
  }
}
