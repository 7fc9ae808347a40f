import { notFound } from '../../api/errors.js';
import { isId } from '../../api/input.js';
import { pingRedis } from '../../infra/redis/redis.js';
import type { Stores } from '../../infra/stores.js';
import { compareSaleGate, compareWalletGates } from './compare-gates.js';
import { recountSale, recountWallets } from './recount.js';

/** Lists every inconsistency in one sale and the wallets of its currency or, without `saleId`, in everything. */
export async function findProblems(stores: Stores, saleId?: string | null): Promise<string[]> {
  const db = stores.backOfficeDb;
  const where = saleId == null ? {} : { id: { in: [saleId].filter(isId) } };
  const sales = await db.sale.findMany({
    where,
    select: { id: true, currency: true },
    orderBy: { seq: 'asc' },
  });
  const currency = saleId == null ? null : sales[0]?.currency;
  if (currency === undefined) throw notFound('saleId', 'sale');

  const problems: string[] = [];
  // Gates expire within seconds, so compare them first. While Redis is unavailable, no gate is in use.
  if (await pingRedis(stores.redis)) {
    problems.push(...(await compareWalletGates(stores, currency)));
    for (const { id } of sales) problems.push(...(await compareSaleGate(stores, id)));
  }
  for (const { id } of sales) problems.push(...(await recountSale(db, id)));
  return [...problems, ...(await recountWallets(db, currency))];
}
