import { Refusal } from '../../api/refusal.js';
import { Batcher } from '../../infra/batcher.js';
import type { MaybePromise } from '../../infra/maybe-promise.js';
import { type Db, PREPARED } from '../../infra/postgres/database.js';
import type { Stock } from '../catalog/index.js';
import { shortageOf } from '../inventory/index.js';
import type { Attempt } from './attempt.js';

/** How long one reading is used. It must stay below `release_delay_ms` in stock.sql. */
const SOLD_OUT_VIEW_MS = 250;
const MAX_ORDERS_PER_READ = 20_000;

/**
 * A recent reading of one sale's counts, and of who has an order in it. Someone with no order cannot
 * be repeating a success, so they can be refused without a call to either store.
 */
export class SoldOutView {
  private readonly buyersWithOrders = new Set<string>();
  private lastSeq = 0n;
  /** Unset while `buyersWithOrders` lags behind. */
  private stock?: Stock;
  private lapsesAtMs = 0;
  private isInUse = false;
  private readonly refreshes = new Batcher<number, undefined>({
    maxBatch: 50_000,
    maxQueue: 50_000,
    run: async (askedAtMs) => {
      if ((askedAtMs.at(-1) as number) >= this.lapsesAtMs) await this.refresh();
      return [];
    },
  });

  constructor(
    private readonly db: Db,
    private readonly saleId: string,
    private readonly readCounts: () => Promise<{ stock: Stock }>,
  ) {}

  /** Nothing means "cannot tell": the units may be there, or the buyer has an order. */
  refusal(attempt: Attempt): MaybePromise<Refusal | undefined> {
    const askedAtMs = performance.now();
    return askedAtMs < this.lapsesAtMs
      ? this.judge(attempt)
      : this.refreshes.add(askedAtMs).then(() => this.judge(attempt));
  }

  /** Lets a buyer who has just bought here get KEY_REUSED or LIMIT_REACHED without waiting for a refresh. */
  noteOrder(buyerId: string): void {
    if (this.isInUse) this.buyersWithOrders.add(buyerId);
  }

  private judge({ buyerId, price }: Attempt): Refusal | undefined {
    const shortage = this.stock && shortageOf(this.stock, price.lines);
    return shortage && !this.buyersWithOrders.has(buyerId) ? new Refusal(shortage) : undefined;
  }

  private async refresh(): Promise<void> {
    this.isInUse = true;
    const startedAtMs = performance.now();
    // Counts first, so that every order behind them is among the buyers read next.
    const { stock } = await this.readCounts();
    const [{ buyerIds, lastSeq }] = await this.db.$queryRaw<
      [{ buyerIds: string[]; lastSeq: bigint | null }]
    >`${PREPARED}
      SELECT coalesce(json_agg(buyer_id), '[]') AS "buyerIds", max(seq) AS "lastSeq"
      FROM (
        SELECT buyer_id, seq FROM orders
        -- Put so that only the index by sale can serve it.
        WHERE (sale_id, seq) > (${this.saleId}::uuid, ${this.lastSeq}::bigint) AND sale_id <= ${this.saleId}::uuid
        ORDER BY sale_id, seq LIMIT ${MAX_ORDERS_PER_READ}) recent`;
    for (const buyerId of buyerIds) this.buyersWithOrders.add(buyerId);
    this.lastSeq = lastSeq ?? this.lastSeq;
    const hasCaughtUp = buyerIds.length < MAX_ORDERS_PER_READ;
    this.stock = hasCaughtUp ? stock : undefined;
    this.lapsesAtMs = hasCaughtUp ? startedAtMs + SOLD_OUT_VIEW_MS : 0;
  }
}
