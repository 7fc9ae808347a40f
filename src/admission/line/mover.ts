import { LRUCache } from 'lru-cache';
import { STOCK_JSON } from '../../catalog/read-sales.js';
import type { Stock } from '../../catalog/records.js';
import { phaseOf } from '../../catalog/records.js';
import { ROW_LIMITS } from '../../platform/batcher.js';
import { NOW_MS } from '../../platform/clock.js';
import type { Db, Tx } from '../../platform/database.js';
import { Prisma } from '../../platform/database.js';
import type { Stoppable } from '../../platform/lifetime.js';
import type { Stores } from '../../platform/stores.js';
import { startSweeps } from '../../platform/sweeps.js';
import { snapshotOf } from '../../stock/stock.js';
import type { LineEntry } from './entries.js';
import { selectEntries } from './entries.js';
import { LineBook } from './line-book.js';

const REST_MS = 100;
const MAX_TURNS_PER_LOCK = ROW_LIMITS.maxBatch;
/** Turns that a cap on the rate left unused may be made up for this long. */
const CATCH_UP_MS = 2 * REST_MS;

/** The first `limit` in line whose whole wish is free. Each item has its own queue, so one that has gone costs nothing. */
function readServable(tx: Tx, free: Record<string, number>, limit: number): Promise<LineEntry[]> {
  const counts = Prisma.sql`${JSON.stringify(free)}::jsonb`;
  return selectEntries(
    tx,
    Prisma.sql`
      SELECT queue.* FROM jsonb_each_text(${counts}) item, LATERAL (
        SELECT * FROM line_entries WHERE waits_for = item.key::uuid AND NOT EXISTS (
          SELECT FROM jsonb_to_recordset(lines) l("itemId" text, quantity int)
          WHERE quantity > coalesce((${counts} ->> "itemId")::int, 0))
        ORDER BY place LIMIT ${limit}) queue
      WHERE item.value::int > 0 ORDER BY place LIMIT ${limit}`,
  );
}

async function endOverdueTurns(tx: Tx, saleId: string, book: LineBook): Promise<number> {
  const phase = phaseOf(book.sale, book.nowMs);
  const dueAt = phase === 'ENDED' ? 'infinity' : new Date(book.sale.pausedAtMs ?? book.nowMs).toISOString();
  const overdue = await selectEntries(
    tx,
    Prisma.sql`SELECT * FROM line_entries WHERE sale_id = ${saleId}::uuid AND turn_ends_at <= ${dueAt}::text::timestamptz
      ORDER BY turn_ends_at LIMIT ${MAX_TURNS_PER_LOCK}`,
  );
  for (const entry of overdue) book.miss(entry);
  return overdue.length;
}

async function grantTurns(tx: Tx, saleId: string, book: LineBook): Promise<number> {
  const { nowMs, terms } = book;
  const gapMs = terms.turnsPerSecond ? 1000 / terms.turnsPerSecond : 0;
  let nextTurnMs = Math.max(terms.nextTurnMs, nowMs - CATCH_UP_MS);
  if (phaseOf(book.sale, nowMs) !== 'OPEN' || nextTurnMs > nowMs) return 0;

  const { free } = book;
  let granted = 0;
  for (const entry of await readServable(tx, free, MAX_TURNS_PER_LOCK)) {
    if (nextTurnMs > nowMs) break;
    if (entry.lines.some(({ itemId, quantity }) => quantity > (free[itemId] ?? 0))) continue;
    for (const { itemId, quantity } of entry.lines) free[itemId] = (free[itemId] as number) - quantity;
    book.grant(entry);
    nextTurnMs += gapMs;
    granted++;
  }
  if (gapMs > 0 && granted > 0) await tx.sale.updateMany({ where: { id: saleId }, data: { nextTurnMs } });
  return granted;
}

interface LiveLine {
  id: string;
  stock: Stock;
  hasOverdueTurn: boolean;
  mayGrant: boolean;
  isCapped: boolean;
}

const readLiveLines = (db: Db): Promise<LiveLine[]> => db.$queryRaw`
  SELECT id, ${STOCK_JSON} AS stock, turns_per_second IS NOT NULL AS "isCapped",
    paused_at IS NULL AND now() < ends_at AND next_turn_ms <= ${NOW_MS} AS "mayGrant",
    (SELECT turn_ends_at <= coalesce(paused_at, now()) OR (ends_at <= now() AND turn_ends_at IS NOT NULL)
      FROM line_entries WHERE sale_id = s.id ORDER BY turn_ends_at LIMIT 1) IS TRUE AS "hasOverdueTurn"
  FROM sales s
  WHERE admission = 'FAIR_LINE' AND published AND starts_at <= now()
    AND (now() < ends_at OR id IN (SELECT sale_id FROM sale_items WHERE held > 0))`;

/** Ends the turns that ran out, and gives free units to the next in line. All is decided under the sale's lock, so two movers do no harm. */
export function startLineMover({ db, backOfficeDb }: Stores, onMoved: (saleId: string) => void): Stoppable {
  let lines = new Map<string, LiveLine>();
  /** For lines that can rest: until their version changes, and for a moment at least. */
  const standstills = new LRUCache<string, { version: number; atMs: number }>({ max: 10_000 });

  function deservesLook({ id, stock, hasOverdueTurn, mayGrant }: LiveLine): boolean {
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
        (await readLiveLines(backOfficeDb)).filter(deservesLook).map((line) => [line.id, line]),
      );
      return [...lines.keys()];
    },
    async sweep(saleId) {
      const line = lines.get(saleId);
      if (!line) return;
      // Looking takes no lock, so a line that cannot move never holds up a purchase.
      if (!line.hasOverdueTurn && (await readServable(db, snapshotOf(line.stock).free, 1)).length === 0)
        return void standstills.set(saleId, { version: line.stock.version, atMs: performance.now() });
      const moved = await LineBook.open(
        db,
        saleId,
        async (tx, book) => (await endOverdueTurns(tx, saleId, book)) + (await grantTurns(tx, saleId, book)),
      );
      // Otherwise a capped line would take the lock for each single turn.
      if (line.isCapped) standstills.set(saleId, { version: 0, atMs: performance.now() });
      if (moved > 0) onMoved(saleId);
    },
  });
}
