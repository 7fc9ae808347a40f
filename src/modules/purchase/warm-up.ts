import type { Gate } from '../../infra/redis/gate.js';
import { POOLS, type Stores } from '../../infra/stores.js';
import type { SaleRecord } from '../catalog/index.js';
import { snapshotOf } from '../inventory/index.js';
import { checkPurchases, placeOrders } from './place-orders.js';

/** Sends empty batches. They open connections, on which Postgres then compiles the functions of a purchase. */
export async function warmUpPurchases(
  { stores, gate }: { stores: Stores; gate: Gate },
  sale: SaleRecord,
): Promise<void> {
  await gate.claim({ gateId: sale.id, batchId: '' }, snapshotOf(sale.stock), []);
  for (const send of [checkPurchases, placeOrders])
    await Promise.all(Array.from({ length: POOLS.fast.connections }, () => send(stores.db, sale.id, [])));
}
