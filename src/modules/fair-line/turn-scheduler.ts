import { LRUCache } from 'lru-cache';
import { ROW_LIMITS } from '../../infra/batcher.js';
import { startSweeps } from '../../infra/jobs/sweeps.js';
import type { Stoppable } from '../../infra/lifetime.js';
import { msOf, NOW_MS } from '../../infra/postgres/clock.js';
import type { Db, Tx } from '../../infra/postgres/database.js';
import { PREPARED, Prisma } from '../../infra/postgres/database.js';
import { sqlName } from '../../infra/postgres/sql-functions.js';
import type { Stores } from '../../infra/stores.js';
import {
  EXPIRY_CLOCK,
  expiryClockMs,
  OUTAGE_MS,
  outageStartMs,
  phaseOf,
  STOCK_JSON,
  type Stock,
} from '../catalog/index.js';
import { snapshotOf } from '../inventory/index.js';
import type { FairLineEntry } from './entries.js';
import { selectEntries, wishesIn } from './entries.js';
import { FairLineUnitOfWork } from './fair-line-unit-of-work.js';

const REST_MS = 100;
const MAX_TURNS_PER_LOCK = ROW_LIMITS.maxBatch;
/** Turns that a cap on the rate left unused may be made up for this long. */
const CATCH_UP_MS = 2 * REST_MS;

/** The first `limit` in line whose whole wish is free. Each wish has its own queue, so those who cannot be served cost nothing. */
async function readServable(
  tx: Tx,
  saleId: string,
  free: Record<string, number>,
  limit: number,
): Promise<FairLineEntry[]> {
  if (!Object.values(free).some((units) => units > 0)) return [];
  return selectEntries(
    tx,
    Prisma.sql`
      WITH RECURSIVE ${wishesIn(saleId)}
      SELECT queue.* FROM wishes w, LATERAL (
        SELECT min(coalesce((${JSON.stringify(free)}::jsonb ->> "itemId")::int, 0) / quantity) AS servings
        FROM jsonb_to_recordset(w.lines) l("itemId" text, quantity int)) room, LATERAL (
        SELECT * FROM line_entries WHERE sale_id = ${saleId}::uuid AND wish = w.wish
        ORDER BY place LIMIT least(room.servings, ${limit})) queue
      ORDER BY place LIMIT ${limit}`,
  );
}

/** Those of them who could not order, and would only keep units from others for a whole turn. */
async function readBarred(tx: Tx, saleId: string, entries: FairLineEntry[]): Promise<Set<string>> {
  if (entries.length === 0) return new Set();
  const rows = await tx.$queryRaw<{ id: string }[]>`${PREPARED}
    SELECT buyer AS id
    FROM sales s,
      unnest(${entries.map(({ buyerId }) => buyerId)}::text[], ${entries.map(({ personId }) => personId ?? '')}::text[]) e(buyer, person),
      ${sqlName('allowance_of')}(s, buyer, nullif(person, ''))
    WHERE s.id = ${saleId}::uuid AND (
      abandons_left <= 0
      OR (SELECT true FROM blocks WHERE kind = 'BUYER' AND value = buyer)
      -- One who came in by a claim of their JWT cannot be checked without it.
      OR (presale IS NOT NULL AND presale ->> 'claim' IS NULL
        AND (SELECT true FROM presale_buyers WHERE sale_id = s.id AND buyer_id = buyer) IS NULL))`;
  return new Set(rows.map(({ id }) => id));
}

async function endOverdueTurns(tx: Tx, saleId: string, unit: FairLineUnitOfWork): Promise<number> {
  const phase = phaseOf(unit.sale, unit.nowMs);
  const dueAt = phase === 'ENDED' ? 'infinity' : new Date(expiryClockMs(unit.sale)).toISOString();
  const overdue = await selectEntries(
    tx,
    Prisma.sql`SELECT * FROM line_entries WHERE sale_id = ${saleId}::uuid AND turn_ends_at <= ${dueAt}::text::timestamptz
      ORDER BY turn_ends_at LIMIT ${MAX_TURNS_PER_LOCK}`,
  );
  for (const entry of overdue) unit.miss(entry);
  return overdue.length;
}

async function grantTurns(tx: Tx, saleId: string, unit: FairLineUnitOfWork): Promise<number> {
  const { nowMs, terms } = unit;
  const gapMs = terms.turnsPerSecond ? 1000 / terms.turnsPerSecond : 0;
  let nextTurnMs = Math.max(terms.nextTurnMs, nowMs - CATCH_UP_MS);
  if (phaseOf(unit.sale, nowMs) !== 'OPEN' || outageStartMs(unit.sale, nowMs) || nextTurnMs > nowMs) return 0;

  const servable = await readServable(tx, saleId, unit.free, MAX_TURNS_PER_LOCK);
  const barred = await readBarred(tx, saleId, servable);
  // Others with their wish were not read, and may now come before the rest.
  for (const entry of servable) if (barred.has(entry.buyerId)) unit.leave(entry);
  if (barred.size > 0) return barred.size;

  let granted = 0;
  for (const entry of servable) {
    if (nextTurnMs > nowMs) break;
    if (!unit.grant(entry)) continue;
    nextTurnMs += gapMs;
    granted++;
  }
  if (gapMs > 0 && granted > 0) await tx.sale.updateMany({ where: { id: saleId }, data: { nextTurnMs } });
  return granted;
}

interface LiveFairLine {
  id: string;
  stock: Stock;
  hasOverdueTurn: boolean;
  mayGrant: boolean;
  isCapped: boolean;
}

const readLiveFairLines = (db: Db): Promise<LiveFairLine[]> => db.$queryRaw`
  SELECT id, ${STOCK_JSON} AS stock, turns_per_second IS NOT NULL AS "isCapped",
    paused_at IS NULL AND now() < ends_at AND next_turn_ms <= ${NOW_MS}
      AND ${NOW_MS} - (SELECT ${msOf('served_at')} FROM uptime) <= ${OUTAGE_MS}::int AS "mayGrant",
    (SELECT turn_ends_at <= ${EXPIRY_CLOCK} OR (ends_at <= now() AND turn_ends_at IS NOT NULL)
      FROM line_entries WHERE sale_id = s.id ORDER BY turn_ends_at LIMIT 1) IS TRUE AS "hasOverdueTurn"
  FROM sales s
  WHERE admission = 'FAIR_LINE' AND published AND starts_at <= now()
    AND (now() < ends_at OR id IN (SELECT sale_id FROM sale_items WHERE held > 0))`;

/** Ends the turns that ran out, and gives free units to the next in line. All is decided under the sale's lock, so two movers do no harm. */
export function startTurnScheduler(
  { db, backOfficeDb }: Stores,
  onMoved: (saleId: string) => void,
): Stoppable {
  let lines = new Map<string, LiveFairLine>();
  /** For lines that can rest: until their version changes, and for a moment at least. */
  const standstills = new LRUCache<string, { version: number; atMs: number }>({ max: 10_000 });

  function deservesLook({ id, stock, hasOverdueTurn, mayGrant }: LiveFairLine): boolean {
    const last = standstills.get(id);
    const mayDiffer =
      !last || (last.version !== stock.version && performance.now() - last.atMs > REST_MS / 2);
    return hasOverdueTurn || (mayGrant && mayDiffer);
  }

  return startSweeps({
    name: 'Moving the lines',
    restMs: REST_MS,
    async find() {
      lines = new Map(
        (await readLiveFairLines(backOfficeDb))
          .filter(deservesLook)
          .map((fairLine) => [fairLine.id, fairLine]),
      );
      return [...lines.keys()];
    },
    async sweep(saleId) {
      const fairLine = lines.get(saleId);
      if (!fairLine) return;
      // Looking takes no lock, so a line that cannot move never holds up a purchase.
      if (
        !fairLine.hasOverdueTurn &&
        (await readServable(db, saleId, snapshotOf(fairLine.stock).free, 1)).length === 0
      )
        return void standstills.set(saleId, { version: fairLine.stock.version, atMs: performance.now() });
      const moved = await FairLineUnitOfWork.open(
        db,
        saleId,
        async (tx, unit) => (await endOverdueTurns(tx, saleId, unit)) + (await grantTurns(tx, saleId, unit)),
      );
      // Otherwise a capped line would take the lock for each single turn.
      if (fairLine.isCapped) standstills.set(saleId, { version: 0, atMs: performance.now() });
      if (moved > 0) onMoved(saleId);
    },
  });
}
