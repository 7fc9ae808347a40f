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

/** What a command may look at and change, all of it under lock. */
export interface CommandContext {
  orders: OrderUnitOfWork;
  wallets: WalletUnitOfWork;
  /** For the holders of lapsed orders that a command pays for. */
  allowances: Map<string, Allowance>;
  /** Those lapsed orders that a fair line keeps from being revived. */
  keptByFairLine: Set<string>;
  /** The buyers of those lapsed orders who are blocked. */
  blockedBuyers: Set<string>;
  /** Those among the commands' references that some payment already has. */
  usedReferences: Set<string>;
}

export interface Command<Result> {
  usesWallet?(order: StoredOrder): boolean;
  /** Of the payment that it records. */
  reference?: string;
  /** Runs under the lock, on the current order. If it throws an `ApiError`, it must have changed nothing. */
  decide(order: StoredOrder, context: CommandContext): Result;
}

/** An order that a caller may change, and the time by which that must happen or never. */
export interface CommandTarget {
  order: StoredOrder;
  deadlineMs: number;
}

type Entry = CommandTarget & { command: Command<unknown> };

/** Every change to an existing order passes here, in one transaction for each sale's batch. */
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

  async target(context: Context, id: string, field = 'orderId'): Promise<CommandTarget> {
    const deadlineMs = this.stores.clock.nowMs() + CLAIM_MS;
    const order = await this.reader.find(context, id);
    if (!order) throw notFound(field, 'order');
    // Only a stamp after the deadline proves that the hold did not run out during an outage.
    if (order.payBy !== null && order.payBy <= this.stores.clock.nowMs()) await this.stampUptime();
    return { order, deadlineMs };
  }

  submit<Result>(target: CommandTarget, command: Command<Result>): Promise<Result> {
    return this.queues.memo(target.order.saleId).add({ ...target, command }) as Promise<Result>;
  }

  async run<Result>(context: Context, orderId: string, command: Command<Result>): Promise<Result> {
    return this.submit(await this.target(context, orderId), command);
  }

  /** Expires one batch of a sale's overdue orders. They are picked under the lock, so no two nodes pick the same. */
  expireOverdue(saleId: string): Promise<void> {
    return this.withUnitOfWork(saleId, async (tx, unit) => {
      for (const order of await readOverdueOrders(tx, saleId, unit.expiryClockMs, MAX_ORDERS_PER_LOCK))
        unit.current(order);
      await unit.save(tx);
    });
  }

  private withUnitOfWork<Result>(
    saleId: string,
    work: (tx: Tx, unit: OrderUnitOfWork) => Promise<Result>,
  ): Promise<Result> {
    return withSaleLock(this.stores.db, saleId, async (tx, nowMs) =>
      work(tx, new OrderUnitOfWork(saleId, await readSaleState(tx, saleId), nowMs)),
    );
  }

  private async commit(saleId: string, entries: Entry[]): Promise<unknown[]> {
    metrics.batchSizes.observe({ kind: 'order_changes' }, entries.length);
    const { results, balances } = await this.withUnitOfWork(saleId, async (tx, orders) => {
      const stored = (await readOrders(
        tx,
        entries.map(({ order }) => order.id),
      )) as StoredOrder[];
      const payers = stored.filter((_, index) => entries[index]?.command.reference !== undefined);
      const latePayers = payers.filter((order) => orders.hasLapsed(order));
      const context: CommandContext = {
        orders,
        allowances: await readAllowances(tx, saleId, latePayers.flatMap(holdersOf)),
        keptByFairLine: await orders.readKeptByFairLine(tx, latePayers),
        blockedBuyers: await readBlockedBuyers(
          tx,
          latePayers.map(({ buyerId }) => buyerId),
        ),
        usedReferences: await readUsedReferences(
          tx,
          entries.flatMap(({ command }) => command.reference ?? []),
        ),
        wallets: await WalletUnitOfWork.lock(
          tx,
          stored.filter((order, index) => entries[index]?.command.usesWallet?.(order)),
        ),
      };
      const results = entries.map((entry, index) => decide(entry, stored[index] as StoredOrder, context));
      await orders.save(tx);
      return { results, balances: await context.wallets.save(tx) };
    });
    this.walletGate.learn(balances);
    return results;
  }
}

function decide({ command, deadlineMs }: Entry, stored: StoredOrder, context: CommandContext): unknown {
  // Its caller may have given up, asked again and been refused.
  if (context.orders.nowMs >= deadlineMs) return new Unavailable('The change waited past its deadline.');
  try {
    return command.decide(context.orders.current(stored), context);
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
async function readBlockedBuyers(tx: Tx, buyerIds: string[]): Promise<Set<string>> {
  if (buyerIds.length === 0) return new Set();
  const rows = await tx.block.findMany({
    where: { kind: 'BUYER', value: { in: buyerIds } },
    select: { value: true },
  });
  return new Set(rows.map((row) => row.value));
}
