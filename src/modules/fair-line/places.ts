import type { Line } from '../inventory/index.js';
import type { FairLineEntry } from './entries.js';
import { SortedTable } from './sorted-table.js';

const LATE = 1n << 63n;

/** A number in the same order as the place: the first 63 bits of a lot, or above every lot, a latecomer's digits. */
const keyOfPlace = (place: string): bigint =>
  place.startsWith('z')
    ? LATE + BigInt(place.slice(1))
    : BigInt(`0x${place.slice(0, 16).padEnd(16, '0')}`) >> 1n;

/** Folds the UUID into 64 random bits. Two of a million tickets get the same key in one of 30 million fair lines. */
function keyOfTicket(ticket: string): bigint {
  const bits = BigInt(`0x${ticket.replaceAll('-', '')}`);
  return BigInt.asUintN(64, bits ^ (bits >> 64n));
}

/** Who waits for what in one fair line, without their names: 16 bytes for each entrant, and 8 for each item that they wait for. */
export class Places {
  /** Rows of a ticket and its place. A changed entry does not say where it was before. */
  private readonly tickets = new SortedTable(2);
  /** By item, the places that wait for it. */
  private readonly queues = new Map<string, SortedTable>();
  /** The lines of those who have a turn, by ticket. */
  private readonly turns = new Map<string, Line[]>();
  private readonly unitsInTurns = new Map<string, number>();

  get entrants(): number {
    return this.tickets.size;
  }

  /** Adds an entry, or replaces the one with its ticket. */
  put({ ticket, state, lines, place }: Pick<FairLineEntry, 'ticket' | 'state' | 'lines' | 'place'>): void {
    const key = keyOfPlace(place);
    const oldKey = this.tickets.put([keyOfTicket(ticket), key])?.[1];
    if (oldKey !== undefined) {
      for (const queue of this.queues.values()) queue.delete(oldKey);
      this.countTurn(this.turns.get(ticket) ?? [], -1);
      this.turns.delete(ticket);
    }
    if (state === 'WAITING') for (const { itemId } of lines) this.queueFor(itemId).put([key]);
    if (state === 'GRANTED') {
      this.turns.set(ticket, lines);
      this.countTurn(lines, 1);
    }
  }

  /** How many wait for the item at an earlier place. */
  countAhead(itemId: string, place: string): number {
    return this.queueFor(itemId).countBefore(keyOfPlace(place));
  }

  /** The item's units that are set aside for turns. */
  setAside(itemId: string): number {
    return this.unitsInTurns.get(itemId) ?? 0;
  }

  private countTurn(lines: Line[], sign: 1 | -1): void {
    for (const { itemId, quantity } of lines)
      this.unitsInTurns.set(itemId, this.setAside(itemId) + sign * quantity);
  }

  private queueFor(itemId: string): SortedTable {
    if (!this.queues.has(itemId)) this.queues.set(itemId, new SortedTable(1));
    return this.queues.get(itemId) as SortedTable;
  }
}
