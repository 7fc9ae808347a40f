import { notFound } from '../api/errors.js';
import { isId } from '../api/input.js';
import { NOW_MS } from '../platform/clock.js';
import { type Db, PREPARED, Prisma, type Tx } from '../platform/database.js';
import { readSale, SALE_STATE_JSON } from './read-sales.js';
import type { SaleRecord, SaleState } from './records.js';

const fenceKey = (saleId: Prisma.Sql | string): Prisma.Sql =>
  Prisma.sql`hashtextextended(${saleId}::text, 0)`;

/**
 * The sale's lock, which comes before that of any of its items, holdings or orders. These are CTEs:
 * `sale` is the latest row, and `clock.now_ms` is read once the lock is held. The advisory "fence"
 * lets a reader wait for the holder to commit without writing anything itself.
 */
export const lockedSale = (saleId: string): Prisma.Sql => Prisma.sql`
  sale AS MATERIALIZED (SELECT * FROM sales WHERE id = ${saleId}::uuid FOR NO KEY UPDATE),
  fence AS MATERIALIZED (SELECT pg_advisory_xact_lock(${fenceKey(Prisma.sql`id`)}) FROM sale),
  clock AS MATERIALIZED (SELECT ${NOW_MS} AS now_ms FROM fence)`;

export interface LockedSale {
  sale: SaleRecord;
  nowMs: number;
}

/** Takes the sale's lock until the end of the transaction, and reads the sale under it. */
export async function lockSale(tx: Tx, saleId: string): Promise<LockedSale> {
  const [clock] = isId(saleId)
    ? await tx.$queryRaw<{ nowMs: number }[]>`WITH ${lockedSale(saleId)} SELECT now_ms AS "nowMs" FROM clock`
    : [];
  if (!clock) throw notFound('saleId', 'sale');
  return { sale: await readSale(tx, saleId), nowMs: clock.nowMs };
}

/**
 * Reads a sale after the change under way, if any, has committed. Whatever this and later reads do
 * not see, read its clock after this call began: a deadline that had passed by then is final.
 */
export async function readSettledState(db: Db, saleId: string): Promise<SaleState> {
  await db.$executeRaw`${PREPARED} SELECT pg_advisory_xact_lock_shared(${fenceKey(saleId)})`;
  const [{ state }] = await db.$queryRaw<[{ state: SaleState }]>`${PREPARED}
    SELECT ${SALE_STATE_JSON} AS state FROM sales s WHERE s.id = ${saleId}::uuid`;
  return state;
}
