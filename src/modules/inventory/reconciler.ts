import { Loop } from '../../infra/jobs/loop.js';
import type { Db } from '../../infra/postgres/database.js';
import type { Gate } from '../../infra/redis/gate.js';
import { log } from '../../infra/telemetry/log.js';
import { metrics } from '../../infra/telemetry/metrics.js';
import { readOpenStocks } from '../catalog/index.js';
import { snapshotOf } from './stock.js';

const REST_MS = 1000;

/**
 * Keeps the gate of every open sale equal to Postgres's counts. A claim already repairs a gate that is outdated
 * or missing. This loop also repairs a gate that gets no claims, is ahead of Postgres, or is corrupt.
 */
export function startReconciler(db: Db, gate: Gate): Loop {
  let seenVersions = new Map<string, number>();
  return new Loop('The reconciler', async () => {
    const versions = new Map<string, number>();
    const repairs = (await readOpenStocks(db)).map(async ({ id, stock }) => {
      const [found, version] = await gate.repair(id, snapshotOf(stock), seenVersions.get(id));
      versions.set(id, version);
      if (found !== 'right') metrics.gatesRepaired.inc({ found });
      if (found === 'wrong') log.warn({ saleId: id }, 'A gate disagreed with Postgres, and was replaced.');
    });
    // Wait for every reply, because the next round assumes that each version is older than its own read.
    const failure = (await Promise.allSettled(repairs)).find((repair) => repair.status === 'rejected');
    seenVersions = versions;
    if (failure) throw failure.reason;
    return REST_MS;
  }).wake();
}
