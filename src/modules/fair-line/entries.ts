import { msOf } from '../../infra/postgres/clock.js';
import type { Tx } from '../../infra/postgres/database.js';
import { Prisma } from '../../infra/postgres/database.js';
import { sqlName } from '../../infra/postgres/sql-functions.js';
import type { Downtime } from '../catalog/index.js';
import type { Line } from '../inventory/index.js';

export const MAX_ENTRANTS = 1_000_000;

/**
 * One buyer's row in one sale's fair line. It changes only under the sale's lock, and then records the sale's new
 * `stock_version`, so that a reader can ask for only the changes.
 */
export interface FairLineEntry {
  /** Random, and public once the draw is made. */
  ticket: string;
  buyerId: string;
  personId: string | null;
  state: 'WAITING' | 'GRANTED' | 'USED' | 'MISSED' | 'LEFT';
  lines: Line[];
  /** The ticket's result in the draw, if it is in the draw. It does not change after the start. */
  lot: string | null;
  /** The sort key of the fair line: the lot, or for a buyer who joined late, a value that sorts after every lot. */
  place: string;
  joinedAtMs: number;
  /** How many turns it has had. */
  turn: number;
  turnEndsAtMs: number | null;
}

export const isInFairLine = (entry?: Pick<FairLineEntry, 'state'>): boolean =>
  entry?.state === 'WAITING' || entry?.state === 'GRANTED';

/** A `FairLineEntry`, from a row of `line_entries` named `e`. */
export const ENTRY_JSON = Prisma.sql`json_build_object(
  'ticket', e.ticket, 'buyerId', e.buyer_id, 'personId', e.person_id, 'state', e.state, 'lines', e.lines,
  'lot', e.lot, 'place', e.place, 'joinedAtMs', ${msOf('e.joined_at')}, 'turn', e.turn,
  'turnEndsAtMs', ${msOf('e.turn_ends_at')})`;

/** Extends a sale's turns by the length of a pause or an outage. The caller holds the sale's lock. */
export async function postponeTurns(tx: Tx, saleId: string, { fromMs, toMs }: Downtime): Promise<void> {
  await tx.$executeRaw`
    WITH bump AS MATERIALIZED (SELECT ${sqlName('next_stock_version')}(${saleId}::uuid) AS stock_version)
    UPDATE line_entries SET turn_ends_at = turn_ends_at + ${toMs - fromMs}::float8 * interval '1 ms', version = stock_version
    FROM bump WHERE sale_id = ${saleId}::uuid AND turn_ends_at > ${new Date(fromMs)}::timestamptz`;
}
