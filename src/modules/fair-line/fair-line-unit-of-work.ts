import { randomUUID } from 'node:crypto';
import { storeEvents } from '../../infra/jobs/outbox.js';
import type { Db, Tx } from '../../infra/postgres/database.js';
import { PREPARED } from '../../infra/postgres/database.js';
import { SALE_STATE_JSON, type SaleState, withSaleLock } from '../catalog/index.js';
import { type Line, moveStock, snapshotOf } from '../inventory/index.js';
import type { FairLineEntry } from './entries.js';
import { saveEntries } from './entries.js';
import { lotOf } from './lots.js';

export interface TurnEvent {
  event: 'TURN_GRANTED' | 'TURN_MISSED';
  saleId: string;
  ticket: string;
  turn: number;
  at: number;
  lines: Line[];
  expiresAtMs: number;
}

/** The fields of a sale that only its fair line needs. */
export interface FairLineTerms {
  drawSeed: string;
  turnSeconds: number;
  maxAbandonedHolds: number;
  turnsPerSecond: number | null;
  nextTurnMs: number;
}

/** The fair line of one locked sale. Changes are decided in memory, one after another, and saved together. */
export class FairLineUnitOfWork {
  /** Free units by item, including the unsaved changes. */
  readonly free: Record<string, number>;
  private readonly changed = new Map<string, FairLineEntry>();
  private readonly events: TurnEvent[] = [];
  private latecomers = 0;

  private constructor(
    private readonly saleId: string,
    readonly sale: SaleState,
    readonly terms: FairLineTerms,
    readonly nowMs: number,
  ) {
    this.free = snapshotOf(sale.stock).free;
  }

  /** Runs `work` under the sale's lock, and saves what it changed. */
  static open<Result>(
    db: Db,
    saleId: string,
    work: (tx: Tx, unitOfWork: FairLineUnitOfWork) => Promise<Result>,
  ): Promise<Result> {
    return withSaleLock(db, saleId, async (tx, nowMs) => {
      const [{ sale, ...terms }] = await tx.$queryRaw<[FairLineTerms & { sale: SaleState }]>`${PREPARED}
        SELECT ${SALE_STATE_JSON} AS sale, draw_seed AS "drawSeed", turn_seconds AS "turnSeconds",
          max_abandoned_holds AS "maxAbandonedHolds",
          turns_per_second AS "turnsPerSecond", next_turn_ms AS "nextTurnMs"
        FROM sales s WHERE id = ${saleId}::uuid`;
      const unitOfWork = new FairLineUnitOfWork(saleId, sale, terms, nowMs);
      const result = await work(tx, unitOfWork);
      await unitOfWork.save(tx);
      return result;
    });
  }

  /** The time of taking the lock decides who is in the draw. A buyer who joins after the start goes to the end. */
  join(
    buyer: Pick<FairLineEntry, 'buyerId' | 'personId'>,
    lines: Line[],
    earlier?: FairLineEntry,
  ): FairLineEntry {
    const { ticket = randomUUID(), turn = 0, lot: oldLot = null } = earlier ?? {};
    const lot = this.isBeforeStart ? lotOf(this.terms.drawSeed, ticket) : oldLot;
    const place = (this.isBeforeStart && lot) || this.placeAtEnd();
    return this.put({
      ...buyer,
      ticket,
      state: 'WAITING',
      lines,
      lot,
      place,
      joinedAtMs: this.nowMs,
      turn,
      turnEndsAtMs: null,
    });
  }

  switchTo(entry: FairLineEntry, lines: Line[]): FairLineEntry {
    return this.put({ ...entry, lines });
  }

  leave(entry: FairLineEntry): FairLineEntry {
    return this.end({ ...entry, lot: this.isBeforeStart ? null : entry.lot }, 'LEFT');
  }

  /** Returns false and changes nothing, unless all of the entry's units are free. */
  grant(entry: FairLineEntry): boolean {
    if (entry.lines.some(({ itemId, quantity }) => quantity > (this.free[itemId] ?? 0))) return false;
    const turnEndsAtMs = this.nowMs + this.terms.turnSeconds * 1000;
    this.count(entry, 1);
    this.addEvent(
      'TURN_GRANTED',
      this.put({ ...entry, state: 'GRANTED', turn: entry.turn + 1, turnEndsAtMs }),
    );
    return true;
  }

  miss(entry: FairLineEntry): void {
    this.addEvent('TURN_MISSED', entry);
    this.end(entry, 'MISSED');
  }

  private get isBeforeStart(): boolean {
    return this.nowMs < this.sale.startsAtMs;
  }

  private placeAtEnd(): string {
    return `z${String(this.sale.stock.version).padStart(16, '0')}${String(this.latecomers++).padStart(4, '0')}`;
  }

  private end(entry: FairLineEntry, state: 'MISSED' | 'LEFT'): FairLineEntry {
    if (entry.state === 'GRANTED') this.count(entry, -1);
    return this.put({ ...entry, state, turnEndsAtMs: null });
  }

  private put(entry: FairLineEntry): FairLineEntry {
    this.changed.set(entry.ticket, entry);
    return entry;
  }

  /** A turn's units count as held, like an unpaid order's. */
  private count({ lines }: FairLineEntry, sign: 1 | -1): void {
    for (const { itemId, quantity } of lines) this.free[itemId] = (this.free[itemId] ?? 0) - sign * quantity;
  }

  private addEvent(event: TurnEvent['event'], { ticket, turn, lines, turnEndsAtMs }: FairLineEntry): void {
    const expiresAtMs = Math.min(turnEndsAtMs as number, this.sale.endsAtMs);
    this.events.push({ event, saleId: this.saleId, ticket, turn, lines, expiresAtMs, at: this.nowMs });
  }

  private async save(tx: Tx): Promise<void> {
    await saveEntries(tx, this.saleId, [...this.changed.values()]);
    const items = Object.entries(snapshotOf(this.sale.stock).free)
      .map(([itemId, units]) => ({ itemId, held: units - (this.free[itemId] as number) }))
      .filter(({ held }) => held !== 0);
    await moveStock(tx, this.saleId, this.nowMs, items);
    await storeEvents(tx, this.events);
  }
}
