import { LRUCache } from 'lru-cache';
import { Batcher } from '../../infra/batcher.js';
import { PREPARED, Prisma } from '../../infra/postgres/database.js';
import type { Stores } from '../../infra/stores.js';
import type { FairLineAccess, FairLines, PurchaseAccess, SaleKey } from '../access/index.js';
import { awaitSaleLock, freeUnits, SALE_STATE_JSON, type SaleState } from '../catalog/index.js';
import { shortageOf } from '../inventory/index.js';
import type { FairLineEntry } from './entries.js';
import { ENTRY_JSON, isInFairLine, MAX_ENTRANTS } from './entries.js';
import { Places } from './places.js';
import { turnToken } from './turn-token.js';

const MAX_ENTRIES_PER_READ = 10_000;
/** A buyer's entry is dropped after one or two such periods without use. A subscriber's is used every second. */
const GENERATION_MS = 10_000;

const STATES = { LEFT: 'NOT_IN_LINE', USED: 'TURN_USED', MISSED: 'TURN_MISSED', GRANTED: 'GRANTED' } as const;

type ViewEntry = Pick<FairLineEntry, 'ticket' | 'state' | 'lines' | 'place' | 'turn' | 'turnEndsAtMs'>;

/**
 * What a process knows of one sale's fair line: everyone's place, and the whole entries of its own buyers. One read
 * fetches all changes, however many buyers are waiting.
 */
export class FairLineView implements FairLineAccess {
  /** Set by the first read. */
  sale!: SaleState;
  isDrawn = false;
  private readonly places = new Places();
  /** By buyer, in two generations. Null for a buyer who has never joined. */
  private recent = new Map<string, ViewEntry | null>();
  private earlier = new Map<string, ViewEntry | null>();
  private recentSinceMs = performance.now();
  private version = 0;
  private readonly refreshes = new Batcher<string | null, undefined>({
    maxBatch: 50_000,
    maxQueue: 50_000,
    run: (buyerIds) => this.readChanges(buyerIds).then(() => []),
  });

  constructor(
    private readonly stores: Pick<Stores, 'db' | 'clock'>,
    private readonly saleId: string,
  ) {}

  get entrants(): number {
    return this.places.entrants;
  }

  refresh(buyerId: string | null): Promise<unknown> {
    return this.refreshes.add(buyerId);
  }

  knows(buyerId: string): boolean {
    return this.lookUp(buyerId) !== undefined;
  }

  entryOf(buyerId: string): ViewEntry | undefined {
    return this.lookUp(buyerId) ?? undefined;
  }

  stateOf(buyerId: string, isOpen: boolean): PurchaseAccess['state'] {
    const entry = this.entryOf(buyerId);
    if (!entry) return 'NOT_IN_LINE';
    if (isInFairLine(entry) && !(isOpen && this.isDrawn)) return 'WAITING_FOR_START';
    if (entry.state !== 'WAITING') return STATES[entry.state];
    return shortageOf(this.sale.stock, entry.lines) === 'SOLD_OUT' ? 'SOLD_OUT' : 'IN_LINE';
  }

  accessOf(buyerId: string, state: PurchaseAccess['state'], key?: SaleKey): PurchaseAccess | undefined {
    const entry = this.entryOf(buyerId);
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
    for (const { itemId } of lines) ahead = Math.max(ahead, this.places.countAhead(itemId, place));
    return ahead + 1;
  }

  /** Units that are free or set aside for a turn. For several items, the lowest such number. */
  private unitsLeftFor({ lines }: ViewEntry): number {
    let fewest = Number.POSITIVE_INFINITY;
    for (const { itemId } of lines) {
      const counts = this.sale.stock.items[itemId];
      fewest = Math.min(fewest, counts ? freeUnits(counts) + this.places.setAside(itemId) : 0);
    }
    return fewest;
  }

  private async readChanges(buyerIds: (string | null)[]): Promise<void> {
    const { db, clock } = this.stores;
    const nowMs = clock.nowMs();
    // A join that read the clock before the start may still be committing.
    const mayBeDrawn = !this.isDrawn && nowMs >= (this.sale?.startsAtMs ?? 0);
    if (mayBeDrawn) await awaitSaleLock(db, this.saleId);

    this.dropUnused();
    const unknown = new Set(
      buyerIds.filter((buyerId) => buyerId !== null && !this.knows(buyerId)) as string[],
    );
    let hasMore = await this.readPage([...unknown]);
    while (hasMore) hasMore = await this.readPage([]);
    if (mayBeDrawn) this.isDrawn = this.sale.published && nowMs >= this.sale.startsAtMs;
    // The admin has moved the start to an earlier time.
    else if (!this.isDrawn && nowMs >= this.sale.startsAtMs) return this.readChanges([]);
  }

  /** Reads the next changes, and the entries of these buyers. Returns whether there may be more changes. */
  private async readPage(buyerIds: string[]): Promise<boolean> {
    // IS TRUE stops the planner from using the indexes by sale.
    const [{ sale, wanted, changed, version }] = await this.stores.db.$queryRaw<
      [{ sale: SaleState; wanted: FairLineEntry[]; changed: FairLineEntry[]; version: number | null }]
    >`${PREPARED}
      SELECT (SELECT ${SALE_STATE_JSON} FROM sales s WHERE id = ${this.saleId}::uuid) AS sale,
        (SELECT coalesce(json_agg(${ENTRY_JSON}), '[]') FROM line_entries e
          WHERE buyer_id = ANY (${buyerIds}::text[]) AND (sale_id = ${this.saleId}::uuid) IS TRUE) AS wanted,
        coalesce(json_agg(${ENTRY_JSON}), '[]') AS changed, max(version)::float8 AS version
      FROM (
        SELECT * FROM line_entries WHERE sale_id = ${this.saleId}::uuid AND version > ${this.version}::bigint
        ORDER BY version FETCH FIRST ${Prisma.raw(String(MAX_ENTRIES_PER_READ))} ROWS WITH TIES) e`;
    for (const buyerId of buyerIds) this.recent.set(buyerId, null);
    for (const entry of wanted) this.update(entry);
    for (const entry of changed) {
      this.places.put(entry);
      this.update(entry);
    }
    this.version = version ?? this.version;
    this.sale = sale;
    return changed.length >= MAX_ENTRIES_PER_READ;
  }

  /** Ignores the entries of other processes' buyers. */
  private update({ buyerId, ticket, state, lines, place, turn, turnEndsAtMs }: FairLineEntry): void {
    const generation = this.recent.has(buyerId) ? this.recent : this.earlier;
    if (generation.has(buyerId)) generation.set(buyerId, { ticket, state, lines, place, turn, turnEndsAtMs });
  }

  private lookUp(buyerId: string): ViewEntry | null | undefined {
    const recent = this.recent.get(buyerId);
    if (recent !== undefined) return recent;
    const earlier = this.earlier.get(buyerId);
    if (earlier !== undefined) this.recent.set(buyerId, earlier);
    return earlier;
  }

  private dropUnused(): void {
    if (performance.now() < this.recentSinceMs + GENERATION_MS) return;
    [this.earlier, this.recent, this.recentSinceMs] = [this.recent, new Map(), performance.now()];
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

  async fresh(saleId: string, buyerId: string | null): Promise<FairLineView> {
    const view = this.views.get(saleId)?.view ?? new FairLineView(this.stores, saleId);
    this.views.set(saleId, { view });
    await view.refresh(buyerId);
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
