import { LRUCache } from 'lru-cache';
import { notFound } from '../../api/errors.js';
import { isId } from '../../api/input.js';
import { Unavailable } from '../../infra/errors.js';
import { NOW_MS } from '../../infra/postgres/clock.js';
import { type Db, PREPARED, type Tx } from '../../infra/postgres/database.js';
import { sqlName } from '../../infra/postgres/sql-functions.js';
import { transact } from '../../infra/postgres/transact.js';
import { Semaphore } from '../../infra/semaphore.js';
import { readSaleState } from './read-sales.js';
import type { SaleState } from './records.js';

/**
 * For an admin's edit. Takes the sale's lock and its payment lock until the end of the transaction, so that nothing
 * else in the sale changes. Returns the time once both are held.
 */
export async function takeSaleLock(tx: Tx, saleId: string): Promise<number> {
  const [clock] = isId(saleId)
    ? await tx.$queryRaw<{ nowMs: number }[]>`${PREPARED}
        SELECT ${NOW_MS} AS "nowMs"
        FROM ${sqlName('lock_sale')}(${saleId}::uuid) sale, pg_advisory_xact_lock(${sqlName('payment_lock_key')}(sale.id))
        WHERE sale.id IS NOT NULL`
    : [];
  if (!clock) throw notFound('saleId', 'sale');
  return clock.nowMs;
}

const lastQueued = new Map<string, Promise<unknown>>();

/**
 * Runs `work` in a transaction that holds the sale's lock. A process sends one transaction at a time for each sale.
 * If it froze with several waiting in Postgres, each of them would get the lock and hold it until its timeout.
 */
export function withSaleLock<Result>(
  db: Db,
  saleId: string,
  work: (tx: Tx, nowMs: number) => Promise<Result>,
): Promise<Result> {
  const run = (): Promise<Result> => transact(db, async (tx) => work(tx, await takeSaleLock(tx, saleId)));
  const result = (lastQueued.get(saleId)?.then(run, run) ?? run()).finally(() => {
    if (lastQueued.get(saleId) === result) lastQueued.delete(saleId);
  });
  lastQueued.set(saleId, result);
  return result;
}

/** With the sale's payments, that is three of the pool's four connections. So a locked sale cannot stop the others. */
const WAITERS_PER_SALE = 2;
const MAX_WAIT_MS = 2000;
const waitersByPool = new WeakMap<Db, LRUCache<string, Semaphore>>();

/** Sends a statement that may have to wait for the sale's lock. */
export async function asLockWaiter<Result>(
  db: Db,
  saleId: string,
  send: () => Promise<Result>,
): Promise<Result> {
  const bySale =
    waitersByPool.get(db) ??
    new LRUCache<string, Semaphore>({
      max: 5000,
      memoMethod: () => new Semaphore(WAITERS_PER_SALE, MAX_WAIT_MS),
    });
  waitersByPool.set(db, bySale);
  const waiters = bySale.memo(saleId);
  await waiters
    .acquire()
    .catch((cause: unknown) => Promise.reject(new Unavailable('The sale is locked.', { cause })));
  return send().finally(() => waiters.release());
}

/**
 * Waits until the sale's current change, if any, has committed. Any change that later reads do not see has read
 * the clock after this call began. So a deadline that had passed before the call is final.
 */
export async function awaitSaleLock(db: Db, saleId: string): Promise<void> {
  await asLockWaiter(
    db,
    saleId,
    () => db.$executeRaw`${PREPARED}
    SELECT pg_advisory_xact_lock_shared(${sqlName('sale_lock_key')}(${saleId}::uuid))`,
  );
}

export async function readSettledState(db: Db, saleId: string): Promise<SaleState> {
  await awaitSaleLock(db, saleId);
  return readSaleState(db, saleId);
}
