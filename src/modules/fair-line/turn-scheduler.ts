import { LRUCache } from 'lru-cache';
import { ROW_LIMITS } from '../../infra/batcher.js';
import { startSweeps } from '../../infra/jobs/sweeps.js';
import type { Stoppable } from '../../infra/lifetime.js';
import { msOf, NOW_MS } from '../../infra/postgres/clock.js';
import { type Db, PREPARED } from '../../infra/postgres/database.js';
import { sqlName } from '../../infra/postgres/sql-functions.js';
import type { Stores } from '../../infra/stores.js';
import { asLockWaiter, EXPIRY_CLOCK, OUTAGE_MS } from '../catalog/index.js';
import type { Line } from '../inventory/index.js';

const REST_MS = 100;
const MAX_TURNS_PER_LOCK = ROW_LIMITS.maxBatch;
/** Under `turnsPerSecond`, a turn that was not granted on time may still be granted this much later. */
const CATCH_UP_MS = 2 * REST_MS;

/** From `publish_turns` in advance-line.sql. */
export interface TurnEvent {
  event: 'TURN_GRANTED' | 'TURN_MISSED';
  saleId: string;
  ticket: string;
  turn: number;
  at: number;
  lines: Line[];
  expiresAtMs: number;
}

/** Takes no lock, so a fair line that cannot advance never delays a purchase. */
async function hasGrantable(db: Db, saleId: string): Promise<boolean> {
  const [{ exists }] = await db.$queryRaw<[{ exists: boolean }]>`${PREPARED}
    SELECT EXISTS (SELECT FROM ${sqlName('grantable_entries')}(${saleId}::uuid, 1))`;
  return exists;
}

async function advance(db: Db, saleId: string): Promise<number> {
  const [{ moved }] = await db.$queryRaw<[{ moved: number }]>`${PREPARED}
    SELECT ${sqlName('advance_line')}(${saleId}::uuid, ${MAX_TURNS_PER_LOCK}::int, ${OUTAGE_MS}::int, ${CATCH_UP_MS}::int) AS moved`;
  return moved;
}

interface LiveFairLine {
  id: string;
  version: number;
  hasOverdueTurn: boolean;
  mayGrant: boolean;
  isCapped: boolean;
}

const readLiveFairLines = (db: Db): Promise<LiveFairLine[]> => db.$queryRaw`
  SELECT id, stock_version::float8 AS version, turns_per_second IS NOT NULL AS "isCapped",
    paused_at IS NULL AND now() < ends_at AND next_turn_ms <= ${NOW_MS}
      AND ${NOW_MS} - (SELECT ${msOf('served_at')} FROM uptime) <= ${OUTAGE_MS}::int AS "mayGrant",
    (SELECT turn_ends_at <= ${EXPIRY_CLOCK} OR (ends_at <= now() AND turn_ends_at IS NOT NULL)
      FROM line_entries WHERE sale_id = s.id ORDER BY turn_ends_at LIMIT 1) IS TRUE AS "hasOverdueTurn"
  FROM sales s
  WHERE admission = 'FAIR_LINE' AND published AND starts_at <= now()
    AND (now() < ends_at OR id IN (SELECT sale_id FROM sale_items WHERE held > 0))`;

/** Expires overdue turns and grants new ones. It decides under the sale's lock, so two schedulers can safely run. */
export function startTurnScheduler({ db, jobsDb }: Stores, onMoved: (saleId: string) => void): Stoppable {
  let dueById = new Map<string, LiveFairLine>();
  /** Fair lines with nothing to do. Each is skipped until its version changes, and for half of REST_MS at least. */
  const idleById = new LRUCache<string, { version: number; atMs: number }>({ max: 10_000 });

  function needsSweep({ id, version, hasOverdueTurn, mayGrant }: LiveFairLine): boolean {
    const last = idleById.get(id);
    const mayDiffer = !last || (last.version !== version && performance.now() - last.atMs > REST_MS / 2);
    return hasOverdueTurn || (mayGrant && mayDiffer);
  }

  return startSweeps({
    name: 'Scheduling turns',
    restMs: REST_MS,
    async find() {
      const due = (await readLiveFairLines(jobsDb)).filter(needsSweep);
      dueById = new Map(due.map((fairLine) => [fairLine.id, fairLine]));
      return [...dueById.keys()];
    },
    async sweep(saleId) {
      const fairLine = dueById.get(saleId);
      if (!fairLine) return;
      const { hasOverdueTurn, version } = fairLine;
      if (!hasOverdueTurn && !(await hasGrantable(db, saleId)))
        return void idleById.set(saleId, { version, atMs: performance.now() });
      const moved = await asLockWaiter(db, saleId, () => advance(db, saleId));
      // Otherwise a fair line with `turnsPerSecond` would take the lock for every single turn.
      if (fairLine.isCapped) idleById.set(saleId, { version: 0, atMs: performance.now() });
      if (moved > 0) onMoved(saleId);
    },
  });
}
