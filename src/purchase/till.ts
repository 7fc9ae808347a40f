import { randomUUID } from 'node:crypto';
import { readEntries } from '../admission/line/entries.js';
import { outcomeOfFailure, Refusal, retrySoonMs } from '../api/refusal.js';
import type { SaleState, Stock } from '../catalog/records.js';
import { readSettledState } from '../catalog/sale-lock.js';
import type { Gate, GateBatch } from '../gate/gate.js';
import type { GateRequest, Verdict } from '../gate/gate-types.js';
import { holdersOf } from '../orders/footprint.js';
import type { Order } from '../orders/order-types.js';
import { readBuyersOrders } from '../orders/read-orders.js';
import { Batcher, ROW_LIMITS } from '../platform/batcher.js';
import { changedNothing } from '../platform/database-errors.js';
import { metrics } from '../platform/metrics.js';
import type { Soon } from '../platform/soon.js';
import type { Stores } from '../platform/stores.js';
import { readAllowancesUsed } from '../stock/move-stock.js';
import { shortageOf, snapshotOf } from '../stock/stock.js';
import type { WalletGate } from '../wallet/wallet-gate.js';
import type { Attempt } from './attempt.js';
import { placeOrders } from './place-orders.js';
import { SoldOutView } from './sold-out-view.js';
import { replayOf, type Standing } from './verdict.js';

/**
 * Besides the gate's verdicts: `declined` by Postgres, and `next`, for an attempt that stood behind
 * one of the same buyer or person in its own batch.
 */
export type Outcome = Order | Refusal | Exclude<Verdict, 'granted'> | 'declined' | 'next';

const toRequest = ({ buyerId, personId, lines, answer, turn }: Attempt): GateRequest => ({
  owner: personId ?? buyerId,
  wants: turn ? [] : lines.map(({ itemId, quantity }) => [itemId, quantity]),
  answer: answer?.guess === undefined ? undefined : { buyerId, guess: answer.guess, isRight: answer.isRight },
});

/** One process's dealings with the stores for one sale. */
export class Till {
  private readonly view: SoldOutView;
  private readonly commits = new Batcher<Attempt, Outcome>({
    ...ROW_LIMITS,
    run: (attempts) => this.takeTurns(attempts),
  });
  private readonly standings = new Batcher<Attempt, Standing>({
    ...ROW_LIMITS,
    run: (attempts) =>
      this.stores.durability.replicated(
        () => this.readStandings(attempts),
        (standings) => standings.some(({ orders }, index) => replayOf(attempts[index] as Attempt, orders)),
      ),
  });

  constructor(
    private readonly stores: Stores,
    private readonly gate: Gate,
    private readonly wallets: WalletGate,
    private readonly saleId: string,
    /** The newest counts that this process has seen. Every claim carries them, which heals the gate. */
    private stock: Stock,
  ) {
    this.view = new SoldOutView(stores.db, saleId, () => this.readSale());
  }

  learn(stock: Stock): void {
    if (stock.version > this.stock.version) this.stock = stock;
  }

  /** The refusal for an attempt that is known to be sold out. */
  soldOut(attempt: Attempt): Soon<Refusal | undefined> {
    return attempt.turn ? undefined : shortageOf(this.stock, attempt.lines) && this.view.refusal(attempt);
  }

  submit(attempt: Attempt): Promise<Outcome> {
    return this.commits.add(attempt);
  }

  standingOf(attempt: Attempt): Promise<Standing> {
    return this.standings.add(attempt);
  }

  private readSale(): Promise<SaleState> {
    return this.learnFrom(() => readSettledState(this.stores.db, this.saleId));
  }

  /** Counts that were read after the known ones replace them whatever their version, since Postgres can go back. */
  private async learnFrom<Result extends { stock: Stock }>(read: () => Promise<Result>): Promise<Result> {
    const known = this.stock;
    const result = await read();
    if (this.stock === known) this.stock = result.stock;
    else this.learn(result.stock);
    return result;
  }

  /** The commit needs each buyer and person once. */
  private async takeTurns(attempts: Attempt[]): Promise<(Outcome | Error)[]> {
    const seen = new Set<string>();
    const firsts = attempts.filter((attempt) =>
      holdersOf(attempt).every((holder) => !seen.has(holder) && seen.add(holder)),
    );
    const outcomes = await this.claimAndCommit(firsts);
    let taken = 0;
    return attempts.map((attempt) =>
      attempt === firsts[taken] ? (outcomes[taken++] as Outcome | Error) : 'next',
    );
  }

  private async claimAndCommit(attempts: Attempt[]): Promise<(Outcome | Error)[]> {
    // A queue that built up behind a stalled store is emptied without asking that store again.
    const nowMs = this.stores.clock.nowMs();
    if (attempts.every(({ deadlineMs }) => deadlineMs <= nowMs))
      return attempts.map(() => new Refusal('UNAVAILABLE', retrySoonMs()));
    const batch = { gateId: this.saleId, batchId: randomUUID() };
    const verdicts = await this.gate.claim(batch, snapshotOf(this.stock), attempts.map(toRequest));
    const granted = attempts.filter((_, index) => verdicts[index] === 'granted');
    const outcomes = granted.length > 0 ? await this.commit(batch, granted) : [];
    let taken = 0;
    return verdicts.map((verdict) =>
      verdict === 'granted' ? (outcomes[taken++] as Outcome | Error) : verdict,
    );
  }

  private async commit(batch: GateBatch, attempts: Attempt[]): Promise<(Outcome | Error)[]> {
    metrics.batchSizes.observe({ kind: 'purchases' }, attempts.length);
    let outcomes: (Outcome | Error)[];
    try {
      const { orders, balances } = await this.learnFrom(() =>
        placeOrders(this.stores.db, this.saleId, attempts),
      );
      this.wallets.learn(balances);
      for (const order of orders) if (order) this.view.noteOrder(order.buyerId);
      outcomes = orders.map((order) => order ?? 'declined');
    } catch (error) {
      outcomes = attempts.map(({ deadlineMs }) =>
        outcomeOfFailure(error, deadlineMs - this.stores.clock.nowMs()),
      );
      // The statement may yet run, so its claims are left to expire.
      if (!changedNothing(error)) return outcomes;
    }
    this.gate.settle(batch, snapshotOf(this.stock));
    return outcomes;
  }

  private async readStandings(attempts: Attempt[]): Promise<Standing[]> {
    const { db, clock } = this.stores;
    const nowMs = clock.nowMs();
    // The sale and turns first, so that an order which explains their state is among the orders read next.
    const sale = await this.readSale();
    const entries = await readEntries(
      db,
      this.saleId,
      attempts.flatMap(({ buyerId, turn }) => (turn ? buyerId : [])),
    );
    const orders = await readBuyersOrders(
      db,
      attempts.map(({ buyerId }) => ({ buyerId, saleId: this.saleId })),
    );
    const byPerson = await readAllowancesUsed(
      db,
      this.saleId,
      attempts.flatMap(({ personId }) => personId ?? []),
    );
    return orders.map((theirs, index) => ({
      sale,
      orders: theirs,
      entry: entries.get(attempts[index]?.buyerId as string),
      personsUnits: byPerson.get(attempts[index]?.personId ?? '') ?? 0,
      nowMs,
    }));
  }
}
