import { msOf, timeOf } from '../../infra/postgres/clock.js';
import type { Tx } from '../../infra/postgres/database.js';
import { PREPARED, Prisma } from '../../infra/postgres/database.js';
import type { Downtime } from '../catalog/index.js';
import { bumpStockVersion, type Line } from '../inventory/index.js';

export const MAX_ENTRANTS = 1_000_000;

/** One buyer's row in one sale's fair line. It changes only under the sale's lock. */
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

/** `rows` is a query for rows of `line_entries`. */
export async function selectEntries(tx: Tx, rows: Prisma.Sql): Promise<FairLineEntry[]> {
  const [{ entries }] = await tx.$queryRaw<[{ entries: FairLineEntry[] | null }]>`${PREPARED}
    SELECT json_agg(${ENTRY_JSON} ORDER BY e.place) AS entries FROM (${rows}) e`;
  return entries ?? [];
}

/** The entries of these buyers, and of these persons' other accounts, by buyer. */
export async function readEntries(
  tx: Tx,
  saleId: string,
  buyerIds: string[],
  personIds: string[] = [],
): Promise<Map<string, FairLineEntry>> {
  if (buyerIds.length === 0) return new Map();
  // IS TRUE stops the planner from using the indexes by sale.
  const entries = await selectEntries(
    tx,
    Prisma.sql`SELECT * FROM line_entries
      WHERE (buyer_id = ANY (${buyerIds}::text[]) OR person_id = ANY (${personIds}::text[])) AND (sale_id = ${saleId}::uuid) IS TRUE`,
  );
  return new Map(entries.map((entry) => [entry.buyerId, entry]));
}

/** Each entry records the sale's new `stock_version`, so that a reader can ask for only the changes. */
export async function saveEntries(tx: Tx, saleId: string, entries: FairLineEntry[]): Promise<void> {
  if (entries.length === 0) return;
  await tx.$executeRaw`${PREPARED}
    WITH bump AS (${bumpStockVersion(saleId)})
    INSERT INTO line_entries (ticket, sale_id, buyer_id, person_id, version, state, lines, lot, place, wish, joined_at, turn, turn_ends_at)
    SELECT ticket, ${saleId}::uuid, "buyerId", "personId", stock_version, state, lines, lot, place,
      CASE WHEN state = 'WAITING' THEN md5((SELECT jsonb_agg(l ORDER BY l) FROM jsonb_array_elements(lines) l)::text)::uuid END, ${timeOf('"joinedAtMs"')}, turn, ${timeOf('"turnEndsAtMs"')}
    FROM bump, jsonb_to_recordset(${JSON.stringify(entries)}::jsonb) e(
      ticket uuid, "buyerId" text, "personId" text, state line_state, lines jsonb, lot text, place text,
      "joinedAtMs" float8, turn int, "turnEndsAtMs" float8)
    ON CONFLICT (ticket) DO UPDATE SET
      (person_id, version, state, lines, lot, place, wish, joined_at, turn, turn_ends_at) = (
        excluded.person_id, excluded.version, excluded.state, excluded.lines, excluded.lot, excluded.place,
        excluded.wish, excluded.joined_at, excluded.turn, excluded.turn_ends_at)`;
}

/** Extends a sale's turns by the length of a pause or an outage. The caller holds the sale's lock. */
export async function postponeTurns(tx: Tx, saleId: string, { fromMs, toMs }: Downtime): Promise<void> {
  await tx.$executeRaw`
    WITH bump AS (${bumpStockVersion(saleId)})
    UPDATE line_entries SET turn_ends_at = turn_ends_at + ${toMs - fromMs}::float8 * interval '1 ms', version = stock_version
    FROM bump WHERE sale_id = ${saleId}::uuid AND turn_ends_at > ${new Date(fromMs)}::timestamptz`;
}

/** A recursive CTE named `wishes` (wish, lines): each distinct set of lines that buyers wait for. One index lookup each. */
export const wishesIn = (saleId: string): Prisma.Sql => Prisma.sql`
  wishes AS (
    (SELECT wish, lines FROM line_entries WHERE sale_id = ${saleId}::uuid AND wish IS NOT NULL ORDER BY wish LIMIT 1)
    UNION ALL
    SELECT next.* FROM wishes last, LATERAL (
      SELECT wish, lines FROM line_entries WHERE sale_id = ${saleId}::uuid AND wish > last.wish ORDER BY wish LIMIT 1) next)`;
