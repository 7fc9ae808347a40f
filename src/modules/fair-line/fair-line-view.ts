import { LRUCache } from 'lru-cache';
import { Batcher } from '../../infra/batcher.js';
import { PREPARED, Prisma } from '../../infra/postgres/database.js';
import type { Stores } from '../../infra/stores.js';
import type { FairLineAccess, FairLines, PurchaseAccess, SaleKey } from '../access/index.js';
import { awaitSaleLock, freeUnits, SALE_STATE_JSON, type SaleState } from '../catalog/index.js';
import { type Line, shortageOf } from '../inventory/index.js';
import type { FairLineEntry } from './entries.js';
import { ENTRY_JSON, isInFairLine, MAX_ENTRANTS } from './entries.js';
import { Places } from './places.js';
import { turnToken } from './turn-token.js';

const MAX_ENTRIES_PER_READ = 10_000;

const STATES = { LEFT: 'NOT_IN_LINE', USED: 'TURN_USED', MISSED: 'TURN_MISSED', GRANTED: 'GRANTED' } as const;

type ViewEntry = Pick<FairLineEntry, 'ticket' | 'state' | 'lines' | 'place' | 'turn' | 'turnEndsAtMs'>;

/** The places that wait for one item. Removals go in a second list, since deleting one would shift all later places. */
class ItemQueue {
  readonly added = new Places();
  readonly removed = new Places();
  setAside = 0;
}

/** A process's copy of one sale's fair line. One read fetches all changes, however many buyers are waiting. */
export class FairLineView implements FairLineAccess {
  /** Set by the first read. */
  sale!: SaleState;
  isDrawn = false;
  private readonly entries = new Map<string, ViewEntry>();
  private readonly queues = new Map<string, ItemQueue>();
  /** Most entrants want the same few things, so they can share one array of lines. */
  private readonly sharedLines = new LRUCache<string, Line[]>({ max: 1000 });
  private version = 0;
  private departures = 0;
  private readonly refreshes = new Batcher<null, undefined>({
    maxBatch: 50_000,
    maxQueue: 50_000,
    run: () => this.readChanges().then(() => []),
  });

  constructor(
    private readonly stores: Pick<Stores, 'db' | 'clock'>,
    private readonly saleId: string,
  ) {}

  get entrants(): number {
    return this.entries.size;
  }

  refresh(): Promise<unknown> {
    return this.refreshes.add(null);
  }

  entryOf(buyerId: string): ViewEntry | undefined {
    return this.entries.get(buyerId);
  }

  stateOf(buyerId: string, isOpen: boolean): PurchaseAccess['state'] {
    const entry = this.entries.get(buyerId);
    if (!entry) return 'NOT_IN_LINE';
    if (isInFairLine(entry) && !(isOpen && this.isDrawn)) return 'WAITING_FOR_START';
    if (entry.state !== 'WAITING') return STATES[entry.state];
    return shortageOf(this.sale.stock, entry.lines) === 'SOLD_OUT' ? 'SOLD_OUT' : 'IN_LINE';
  }

  accessOf(buyerId: string, state: PurchaseAccess['state'], key?: SaleKey): PurchaseAccess | undefined {
    const entry = this.entries.get(buyerId);
    if (!entry) return undefined;
    const [isGranted, isWaiting] = [state === 'GRANTED', state === 'IN_LINE'];
    return {
      state,
      token: isGranted ? turnToken(key as SaleKey, buyerId, entry) : null,
      expiresAt: isGranted ? Math.min(entry.turnEndsAtMs as number, this.sale.endsAtMs) : null,
      position: isWaiting ? this.positionOf(entry) : null,
      unitsLeft: isWaiting ? this.unitsLeftFor(entry) : null,
      lines: entry.lines,
      ticket: entry.ticket,
    };
  }

  /** 1 plus the number of buyers ahead who wait for the same item. For several items, the highest such position. */
  private positionOf({ lines, place }: ViewEntry): number {
    let ahead = 0;
    for (const { itemId } of lines) {
      const { added, removed } = this.queueFor(itemId);
      ahead = Math.max(ahead, added.countBefore(place) - removed.countBefore(place));
    }
    return ahead + 1;
  }

  /** Units that are free or set aside for a turn. For several items, the lowest such number. */
  private unitsLeftFor({ lines }: ViewEntry): number {
    let fewest = Number.POSITIVE_INFINITY;
    for (const { itemId } of lines) {
      const counts = this.sale.stock.items[itemId];
      fewest = Math.min(fewest, counts ? freeUnits(counts) + this.queueFor(itemId).setAside : 0);
    }
    return fewest;
  }

  private async readChanges(): Promise<void> {
    const { db, clock } = this.stores;
    const nowMs = clock.nowMs();
    // A join that read the clock before the start may still be committing.
    const mayBeDrawn = !this.isDrawn && nowMs >= (this.sale?.startsAtMs ?? 0);
    if (mayBeDrawn) await awaitSaleLock(db, this.saleId);

    for (let hasMore = true; hasMore; ) {
      const [{ sale, entries, version }] = await db.$queryRaw<
        [{ sale: SaleState; entries: FairLineEntry[] | null; version: number | null }]
      >`${PREPARED}
        SELECT (SELECT ${SALE_STATE_JSON} FROM sales s WHERE id = ${this.saleId}::uuid) AS sale,
          json_agg(${ENTRY_JSON}) AS entries, max(version)::float8 AS version
        FROM (
          SELECT * FROM line_entries WHERE sale_id = ${this.saleId}::uuid AND version > ${this.version}::bigint
          ORDER BY version FETCH FIRST ${Prisma.raw(String(MAX_ENTRIES_PER_READ))} ROWS WITH TIES) e`;
      for (const entry of entries ?? []) this.replace(entry);
      this.version = version ?? this.version;
      this.sale = sale;
      hasMore = (entries?.length ?? 0) >= MAX_ENTRIES_PER_READ;
    }
    if (mayBeDrawn) this.isDrawn = this.sale.published && nowMs >= this.sale.startsAtMs;
    // The admin has moved the start to an earlier time.
    else if (!this.isDrawn && nowMs >= this.sale.startsAtMs) return this.readChanges();
    if (this.departures > 2 * this.entries.size + 1000) this.forgetDepartures();
  }

  private replace({ buyerId, ticket, state, lines, place, turn, turnEndsAtMs }: FairLineEntry): void {
    const json = JSON.stringify(lines);
    if (!this.sharedLines.has(json)) this.sharedLines.set(json, lines);
    const entry = { ticket, state, lines: this.sharedLines.get(json) as Line[], place, turn, turnEndsAtMs };
    const old = this.entries.get(buyerId);
    if (old) this.count(old, -1);
    this.count(entry, 1);
    this.entries.set(buyerId, entry);
  }

  private count({ state, lines, place }: ViewEntry, sign: 1 | -1): void {
    if (sign < 0) this.departures++;
    for (const { itemId, quantity } of lines) {
      const queue = this.queueFor(itemId);
      if (state === 'GRANTED') queue.setAside += sign * quantity;
      if (state === 'WAITING') (sign > 0 ? queue.added : queue.removed).add(place);
    }
  }

  private forgetDepartures(): void {
    this.queues.clear();
    this.departures = 0;
    for (const entry of this.entries.values()) this.count(entry, 1);
  }

  private queueFor(itemId: string): ItemQueue {
    if (!this.queues.has(itemId)) this.queues.set(itemId, new ItemQueue());
    return this.queues.get(itemId) as ItemQueue;
  }
}

/** The fair lines that this process's buyers are in. A view that is not used for an hour is dropped. */
export class FairLineViews implements FairLines {
  // Each view is wrapped, because the cache recalculates a size only for a new value.
  private readonly views = new LRUCache<string, { view: FairLineView }>({
    maxSize: 3 * MAX_ENTRANTS,
    sizeCalculation: ({ view }) => view.entrants + 100,
    ttl: 3_600_000,
  });

  constructor(private readonly stores: Pick<Stores, 'db' | 'clock'>) {}

  async fresh(saleId: string): Promise<FairLineView> {
    const view = this.views.get(saleId)?.view ?? new FairLineView(this.stores, saleId);
    this.views.set(saleId, { view });
    await view.refresh();
    return view;
  }

  forget(saleId: string): void {
    this.views.delete(saleId);
  }

  /** Call it after a failover, which may have lost commits. */
  forgetAll(): void {
    this.views.clear();
  }
}
