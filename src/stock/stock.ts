import { availabilityOf, type Counts, freeUnits, type Stock } from '../catalog/records.js';
import type { Snapshot } from '../gate/gate-types.js';
import { Prisma } from '../platform/database.js';

/** How long a process may go on answering "sold out" from one reading of Postgres. */
export const SOLD_OUT_VIEW_MS = 250;

/**
 * Units that become free cannot be taken until every view that missed them has lapsed. Otherwise a
 * buyer could win one here, repeat the call on a process with an older view, and be told "sold out".
 */
const COOLING_MS = Prisma.raw(String(SOLD_OUT_VIEW_MS + 10));

/** The entries of `cooling`, in a row of `sale_items` named `i`, that still apply at `nowMs`. Any from a clock that has been set back do not. */
const stillCooling = (nowMs: Prisma.Sql): Prisma.Sql => Prisma.sql`
  jsonb_path_query_array(i.cooling, '$[*] ? (@.untilMs > $now && @.untilMs <= $now + ${COOLING_MS})', jsonb_build_object('now', ${nowMs}))`;

/** The new value of `i.cooling` when `units` become free. */
export const coolingWith = (units: Prisma.Sql, nowMs: Prisma.Sql): Prisma.Sql => Prisma.sql`
  ${stillCooling(nowMs)} || jsonb_build_object('units', ${units}, 'untilMs', ${nowMs} + ${COOLING_MS})`;

/** The units of `i` that an order may take. */
export const takeableUnits = (nowMs: Prisma.Sql): Prisma.Sql => Prisma.sql`
  i.stock - i.held - i.sold
  - (SELECT coalesce(sum(c.units), 0) FROM jsonb_to_recordset(${stillCooling(nowMs)}) c(units int))`;

export interface Line {
  itemId: string;
  quantity: number;
}

export const sameLines = (a: Line[], b: Line[]): boolean =>
  a.length === b.length &&
  a.every((line) => b.some((other) => other.itemId === line.itemId && other.quantity === line.quantity));

/** Why these lines cannot all be had, if they cannot. */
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
