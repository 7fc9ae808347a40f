import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { outcomeOfFailure, type Refusal } from '../../api/refusal.js';
import { Batcher, ROW_LIMITS } from '../../infra/batcher.js';
import { firstOfEach } from '../../infra/groups.js';
import { changedNothing } from '../../infra/postgres/database-errors.js';
import type { Gate, GateBatch, GateRequest, Verdict } from '../../infra/redis/gate.js';
import type { Stores } from '../../infra/stores.js';
import { metrics } from '../../infra/telemetry/metrics.js';
import {
  asLockWaiter,
  awaitSaleLock,
  readSettledState,
  type SaleRecord,
  type Stock,
} from '../catalog/index.js';
import { holdersOf, shortageOf, snapshotOf } from '../inventory/index.js';
import { Order } from '../orders/index.js';
import type { WalletGate } from '../wallet/index.js';
import type { Attempt } from './attempt.js';
import { checkPurchases, placeOrders, type Rejection } from './place-orders.js';
import { SoldOutView } from './sold-out-view.js';

/** `next` is for an attempt whose buyer or person had an earlier one in the same batch. */
export type Outcome = Order | Rejection | Exclude<Verdict, 'granted'> | 'next';

interface Services {
  stores: Stores;
  gate: Gate;
  walletGate: WalletGate;
}

const toGateRequest = ({ buyerId, personId, price, turn }: Attempt): GateRequest => ({
  owner: personId ?? buyerId,
  wants: turn ? [] : price.lines.map(({ itemId, quantity }) => [itemId, quantity]),
});

/** Sends one sale's attempts to the stores, one batch at a time. */
export class PurchaseBatcher {
  private readonly view: SoldOutView;
  private readonly commits = new Batcher<Attempt, Outcome>({
    ...ROW_LIMITS,
    run: (attempts) => this.runBatch(attempts),
  });
  private readonly checks = new Batcher<Attempt, Rejection | undefined>({
    ...ROW_LIMITS,
    run: async (attempts) => {
      const { db } = this.services.stores;
      // Another request with one of these idempotency keys may be committing.
      await awaitSaleLock(db, this.saleId);
      return (await this.learnFrom(() => checkPurchases(db, this.saleId, attempts))).rejections;
    },
  });

  constructor(
    private readonly services: Services,
    private readonly saleId: string,
    /** The newest counts that this process has seen. Every claim carries them, which repairs the gate. */
    private stock: Stock,
  ) {
    const { db } = services.stores;
    this.view = new SoldOutView(db, saleId, () => this.learnFrom(() => readSettledState(db, saleId)));
  }

  learn(stock: Stock): void {
    if (stock.version > this.stock.version) this.stock = stock;
  }

  /** The refusal for an attempt that this process knows to be sold out. */
  soldOut(attempt: Attempt): Refusal | undefined | Promise<Refusal | undefined> {
    return attempt.turn
      ? undefined
      : shortageOf(this.stock, attempt.price.lines) && this.view.refusal(attempt);
  }

  /** Claims the units in Redis and, if that succeeds, commits the order in Postgres. */
  submit(attempt: Attempt): Promise<Outcome> {
    return this.commits.add(attempt);
  }

  /** What Postgres would say to the attempt. */
  check(attempt: Attempt): Promise<Rejection | undefined> {
    return this.checks.add(attempt);
  }

  private async runBatch(attempts: Attempt[]): Promise<(Outcome | Error)[]> {
    // A queue that built up behind a stalled store is emptied without asking that store again.
    const nowMs = this.services.stores.clock.nowMs();
    if (attempts.every(({ deadlineMs }) => deadlineMs <= nowMs)) return attempts.map(() => 'wait');

    const firsts = firstOfEach(attempts, holdersOf);
    const batch = { gateId: this.saleId, batchId: randomUUID() };
    const verdicts = await this.services.gate.claim(batch, snapshotOf(this.stock), firsts.map(toGateRequest));
    const granted = firsts.filter((_, index) => verdicts[index] === 'granted');
    const committed = granted.length > 0 ? await this.commit(batch, granted) : [];

    let [nextFirst, nextGranted] = [0, 0];
    return attempts.map((attempt) => {
      const verdict = attempt === firsts[nextFirst] ? (verdicts[nextFirst++] as Verdict) : 'next';
      return verdict === 'granted' ? (committed[nextGranted++] as Outcome | Error) : verdict;
    });
  }

  private async commit(batch: GateBatch, attempts: Attempt[]): Promise<(Outcome | Error)[]> {
    const { stores, gate, walletGate } = this.services;
    metrics.batchSizes.observe({ kind: 'purchases' }, attempts.length);
    try {
      const { outcomes, balances } = await this.learnFrom(() =>
        asLockWaiter(stores.db, this.saleId, () => placeOrders(stores.db, this.saleId, attempts)),
      );
      walletGate.learn(balances);
      for (const outcome of outcomes) if (outcome instanceof Order) this.view.noteOrder(outcome.buyerId);
      gate.settle(batch, snapshotOf(this.stock));
      return outcomes;
    } catch (error) {
      // If the statement may still run, its claims are left to expire.
      if (changedNothing(error)) gate.settle(batch, snapshotOf(this.stock));
      return attempts.map(({ deadlineMs }) => outcomeOfFailure(error, deadlineMs - stores.clock.nowMs()));
    }
  }

  /** Counts that were read after the known ones replace them whatever their version, because a failover can lose versions. */
  private async learnFrom<Result extends { stock: Stock }>(read: () => Promise<Result>): Promise<Result> {
    const known = this.stock;
    const result = await read();
    if (this.stock === known) this.stock = result.stock;
    else this.learn(result.stock);
    return result;
  }
}

/** The batcher of each sale that this process is selling. */
export class PurchaseBatchers {
  private readonly bySale = new LRUCache<string, PurchaseBatcher>({
    max: 5000,
    ttl: 600_000,
    ttlAutopurge: true,
  });

  constructor(private readonly services: Services) {}

  of({ id, stock }: SaleRecord): PurchaseBatcher {
    let batcher = this.bySale.get(id);
    if (!batcher) {
      batcher = new PurchaseBatcher(this.services, id, stock);
      this.bySale.set(id, batcher);
    }
    batcher.learn(stock);
    return batcher;
  }

  /** Call it after a failover, which may have lost what the batchers know. */
  forget(): void {
    this.bySale.clear();
  }
}
