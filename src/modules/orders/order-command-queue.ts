import { LRUCache } from 'lru-cache';
import type { Context } from '../../api/context.js';
import { ApiError, notFound } from '../../api/errors.js';
import { Batcher, ROW_LIMITS } from '../../infra/batcher.js';
import { Unavailable } from '../../infra/errors.js';
import type { Tx } from '../../infra/postgres/database.js';
import { CLAIM_MS } from '../../infra/redis/gate.js';
import type { Stores } from '../../infra/stores.js';
import { metrics } from '../../infra/telemetry/metrics.js';
import { readSaleState, withSaleLock } from '../catalog/index.js';
import { type Allowance, holdersOf, readAllowances } from '../inventory/index.js';
import { type WalletGate, WalletUnitOfWork } from '../wallet/index.js';
import { storedFormsOf } from './masked-keys.js';
import type { OrderReader } from './order-reader.js';
import { OrderUnitOfWork } from './order-unit-of-work.js';
import { readOrders, readOverdueOrders } from './read-orders.js';
import type { StoredOrder } from './stored-order.js';

/** Small enough that purchases get the sale's lock back within a few dozen milliseconds. */
const MAX_ORDERS_PER_LOCK = ROW_LIMITS.maxBatch;

/** What a command may read and change. All of it is locked. */
export interface CommandContext {
  orders: OrderUnitOfWork;
  wallets: WalletUnitOfWork;
  /** For the holders of the expired orders that this batch pays for. */
  allowances: Map<string, Allowance>;
  /** The ids of those expired orders that a fair line stops from being paid late. */
  keptByFairLine: Set<string>;
  /** The blocked buyers among the buyers of those expired orders. */
  blockedBuyers: Set<string>;
  /** The payment references in this batch that are already in use. */
  usedReferences: Set<string>;
}

export interface Command<Result> {
  usesWallet?(order: StoredOrder): boolean;
  /** The reference of the payment that the command records. */
  reference?: string;
  /** Runs under the lock, on the current order. If it throws an `ApiError`, it must have changed nothing. */
  decide(order: StoredOrder, context: CommandContext): Result;
}

/** An order that the caller may change. After the deadline, the change is refused. */
export interface LoadedOrder {
  order: StoredOrder;
  deadlineMs: number;
}

type Entry = LoadedOrder & { command: Command<unknown> };

/** Runs every change to an existing order, in one transaction for each sale's batch. */
export class OrderCommandQueue {
  private readonly queues = new LRUCache<string, Batcher<Entry, unknown>>({
    max: 5000,
    memoMethod: (saleId) => new Batcher({ ...ROW_LIMITS, run: (entries) => this.commit(saleId, entries) }),
  });

  constructor(
    private readonly stores: Stores,
    private readonly reader: OrderReader,
    private readonly walletGate: WalletGate,
    private readonly stampUptime: () => Promise<unknown>,
  ) {}

  async loadOrder(context: Context, id: string, field = 'orderId'): Promise<LoadedOrder> {
    const deadlineMs = this.stores.clock.nowMs() + CLAIM_MS;
    const order = await this.reader.find(context, id);
    if (!order) throw notFound(field, 'order');
    // Only an uptime stamp after `payBy` proves that the hold did not expire during an outage.
    if (order.payBy !== null && order.payBy <= this.stores.clock.nowMs()) await this.stampUptime();
    return { order, deadlineMs };
  }

  submit<Result>(loaded: LoadedOrder, command: Command<Result>): Promise<Result> {
    return this.queues.memo(loaded.order.saleId).add({ ...loaded, command }) as Promise<Result>;
  }

  async run<Result>(context: Context, orderId: string, command: Command<Result>): Promise<Result> {
    return this.submit(await this.loadOrder(context, orderId), command);
  }

  /** Expires one batch of a sale's overdue orders. They are picked under the lock, so no two nodes pick the same. */
  expireOverdue(saleId: string): Promise<void> {
    return this.withUnitOfWork(saleId, async (tx, orders) => {
      for (const order of await readOverdueOrders(tx, saleId, orders.expiryClockMs, MAX_ORDERS_PER_LOCK))
        orders.current(order);
      await orders.save(tx);
    });
  }

  private withUnitOfWork<Result>(
    saleId: string,
    work: (tx: Tx, orders: OrderUnitOfWork) => Promise<Result>,
  ): Promise<Result> {
    return withSaleLock(this.stores.db, saleId, async (tx, nowMs) =>
      work(tx, new OrderUnitOfWork(saleId, await readSaleState(tx, saleId), nowMs)),
    );
  }

  private async commit(saleId: string, entries: Entry[]): Promise<unknown[]> {
    metrics.batchSizes.observe({ kind: 'order_changes' }, entries.length);
    const { results, balances } = await this.withUnitOfWork(saleId, async (tx, orders) => {
      const ids = entries.map(({ order }) => order.id);
      const stored = (await readOrders(tx, ids)) as StoredOrder[];
      const payers = stored.filter((_, index) => entries[index]?.command.reference !== undefined);
      const latePayers = payers.filter((order) => orders.hasExpired(order));
      const references = entries.flatMap(({ command }) => command.reference ?? []);
      const walletUsers = stored.filter((order, index) => entries[index]?.command.usesWallet?.(order));
      const batch: CommandContext = {
        orders,
        allowances: await readAllowances(tx, saleId, latePayers.flatMap(holdersOf)),
        keptByFairLine: await orders.readKeptByFairLine(tx, latePayers),
        blockedBuyers: await readBlockedBuyers(tx, latePayers),
        usedReferences: await readUsedReferences(tx, references),
        wallets: await WalletUnitOfWork.lock(tx, walletUsers),
      };
      const results = entries.map((entry, index) => decide(entry, stored[index] as StoredOrder, batch));
      await orders.save(tx);
      return { results, balances: await batch.wallets.save(tx) };
    });
    this.walletGate.learn(balances);
    return results;
  }
}

function decide({ command, deadlineMs }: Entry, stored: StoredOrder, batch: CommandContext): unknown {
  // The caller may have timed out, retried and been refused. The change must not take effect after that.
  if (batch.orders.nowMs >= deadlineMs) return new Unavailable('The change waited past its deadline.');
  try {
    return command.decide(batch.orders.current(stored), batch);
  } catch (error) {
    if (error instanceof ApiError) return error;
    throw error;
  }
}

async function readUsedReferences(tx: Tx, references: string[]): Promise<Set<string>> {
  if (references.length === 0) return new Set();
  const rows = await tx.payment.findMany({
    where: { reference: { in: references.flatMap(storedFormsOf) } },
    select: { reference: true },
  });
  const stored = new Set(rows.map((row) => row.reference));
  return new Set(references.filter((reference) => storedFormsOf(reference).some((form) => stored.has(form))));
}

/** Read from Postgres, because this node's copy of the blocks may be a moment old. */
async function readBlockedBuyers(tx: Tx, orders: StoredOrder[]): Promise<Set<string>> {
  if (orders.length === 0) return new Set();
  const rows = await tx.block.findMany({
    where: { kind: 'BUYER', value: { in: orders.map(({ buyerId }) => buyerId) } },
    select: { value: true },
  });
  return new Set(rows.map((row) => row.value));
}
