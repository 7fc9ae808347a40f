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
/** Under `turnsPerSecond`, a turn that was not granted on time may still be granted this much later. */
const CATCH_UP_MS = 2 * REST_MS;

/** The first `limit` entries whose units are all free. Each wish has its own queue, so other entries are never read. */
async function readGrantable(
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
        SELECT min(coalesce((${JSON.stringify(free)}::jsonb ->> "itemId")::int, 0) / quantity) AS max_turns
        FROM jsonb_to_recordset(w.lines) l("itemId" text, quantity int)) room, LATERAL (
        SELECT * FROM line_entries WHERE sale_id = ${saleId}::uuid AND wish = w.wish
        ORDER BY place LIMIT least(room.max_turns, ${limit})) queue
      ORDER BY place LIMIT ${limit}`,
  );
}

/** The buyers among these entries who could not order. A turn for them would only keep units from others. */
async function readIneligible(tx: Tx, saleId: string, entries: FairLineEntry[]): Promise<Set<string>> {
  if (entries.length === 0) return new Set();
  const rows = await tx.$queryRaw<{ id: string }[]>`${PREPARED}
    SELECT buyer AS id
    FROM sales s,
      unnest(${entries.map(({ buyerId }) => buyerId)}::text[], ${entries.map(({ personId }) => personId ?? '')}::text[]) e(buyer, person),
      ${sqlName('allowance_of')}(s, buyer, nullif(person, ''))
    WHERE s.id = ${saleId}::uuid AND (
      abandons_left <= 0
      OR (SELECT true FROM blocks WHERE kind = 'BUYER' AND value = buyer)
      -- A buyer who was admitted by a JWT claim cannot be checked without the JWT.
      OR (presale IS NOT NULL AND presale ->> 'claim' IS NULL
        AND (SELECT true FROM presale_buyers WHERE sale_id = s.id AND buyer_id = buyer) IS NULL))`;
  return new Set(rows.map(({ id }) => id));
}

async function endOverdueTurns(tx: Tx, saleId: string, unitOfWork: FairLineUnitOfWork): Promise<number> {
  const phase = phaseOf(unitOfWork.sale, unitOfWork.nowMs);
  const dueAt = phase === 'ENDED' ? 'infinity' : new Date(expiryClockMs(unitOfWork.sale)).toISOString();
  const overdue = await selectEntries(
    tx,
    Prisma.sql`SELECT * FROM line_entries WHERE sale_id = ${saleId}::uuid AND turn_ends_at <= ${dueAt}::text::timestamptz
      ORDER BY turn_ends_at LIMIT ${MAX_TURNS_PER_LOCK}`,
  );
  for (const entry of overdue) unitOfWork.miss(entry);
  return overdue.length;
}

async function grantTurns(tx: Tx, saleId: string, unitOfWork: FairLineUnitOfWork): Promise<number> {
  const { sale, nowMs, terms } = unitOfWork;
  const gapMs = terms.turnsPerSecond ? 1000 / terms.turnsPerSecond : 0;
  let nextTurnMs = Math.max(terms.nextTurnMs, nowMs - CATCH_UP_MS);
  if (phaseOf(sale, nowMs) !== 'OPEN' || outageStartMs(sale, nowMs) || nextTurnMs > nowMs) return 0;

  const grantable = await readGrantable(tx, saleId, unitOfWork.free, MAX_TURNS_PER_LOCK);
  const ineligible = await readIneligible(tx, saleId, grantable);
  // Buyers behind them with the same wish were not read, and may now be next. So grant nothing in this round.
  for (const entry of grantable) if (ineligible.has(entry.buyerId)) unitOfWork.leave(entry);
  if (ineligible.size > 0) return ineligible.size;

  let granted = 0;
  for (const entry of grantable) {
    if (nextTurnMs > nowMs) break;
    if (!unitOfWork.grant(entry)) continue;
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

/** Expires overdue turns and grants new ones. It decides under the sale's lock, so two schedulers can safely run. */
export function startTurnScheduler(
  { db, backOfficeDb }: Stores,
  onMoved: (saleId: string) => void,
): Stoppable {
  let dueById = new Map<string, LiveFairLine>();
  /** Fair lines with nothing to do. Each is skipped until its version changes, and for half of REST_MS at least. */
  const idleById = new LRUCache<string, { version: number; atMs: number }>({ max: 10_000 });

  function needsSweep({ id, stock, hasOverdueTurn, mayGrant }: LiveFairLine): boolean {
    const last = idleById.get(id);
    const mayDiffer =
      !last || (last.version !== stock.version && performance.now() - last.atMs > REST_MS / 2);
    return hasOverdueTurn || (mayGrant && mayDiffer);
  }

  return startSweeps({
    name: 'Scheduling turns',
    restMs: REST_MS,
    async find() {
      const due = (await readLiveFairLines(backOfficeDb)).filter(needsSweep);
      dueById = new Map(due.map((fairLine) => [fairLine.id, fairLine]));
      return [...dueById.keys()];
    },
    async sweep(saleId) {
      const fairLine = dueById.get(saleId);
      if (!fairLine) return;
      // This read takes no lock, so a fair line that cannot advance never delays a purchase.
      const { hasOverdueTurn, stock } = fairLine;
      if (!hasOverdueTurn && (await readGrantable(db, saleId, snapshotOf(stock).free, 1)).length === 0)
        return void idleById.set(saleId, { version: stock.version, atMs: performance.now() });
      const moved = await FairLineUnitOfWork.open(db, saleId, async (tx, unitOfWork) => {
        return (await endOverdueTurns(tx, saleId, unitOfWork)) + (await grantTurns(tx, saleId, unitOfWork));
      });
      // Otherwise a fair line with `turnsPerSecond` would take the lock for every single turn.
      if (fairLine.isCapped) idleById.set(saleId, { version: 0, atMs: performance.now() });
      if (moved > 0) onMoved(saleId);
    },
  });
}
