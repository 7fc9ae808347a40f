import type { Snapshot } from '../../infra/redis/gate.js';
import { availabilityOf, type Counts, freeUnits, type Stock } from '../catalog/index.js';

export interface Line {
  itemId: string;
  quantity: number;
}

export const unitsOf = (lines: Line[]): number => lines.reduce((units, line) => units + line.quantity, 0);

export const sameLines = (a: Line[], b: Line[]): boolean =>
  a.length === b.length &&
  a.every((line) => b.some((other) => other.itemId === line.itemId && other.quantity === line.quantity));

/** Why the stock cannot cover these lines. Undefined if it can. */
export function shortageOf(stock: Stock, lines: Line[]): 'ALL_HELD' | 'SOLD_OUT' | undefined {
  let shortage: 'ALL_HELD' | undefined;
  for (const { itemId, quantity } of lines) {
    const counts: Counts | undefined = stock.items[itemId];
    const availability = counts ? availabilityOf(counts, quantity) : 'SOLD_OUT';
    if (availability === 'SOLD_OUT') return availability;
    if (availability === 'ALL_HELD') shortage = availability;
  }
  return shortage;
}

export function snapshotOf({ version, items }: Stock): Snapshot {
  return {
    version,
    free: Object.fromEntries(Object.entries(items).map(([id, counts]) => [id, freeUnits(counts)])),
  };
}
