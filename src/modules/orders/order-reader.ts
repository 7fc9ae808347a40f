import type { Context } from '../../api/context.js';
import { isId } from '../../api/input.js';
import { Batcher, ROW_LIMITS } from '../../infra/batcher.js';
import type { Db } from '../../infra/postgres/database.js';
import { type OrderSnapshot, readSnapshots } from './order-snapshots.js';
import { type BuyerQuery, readBuyersOrders, readOrders } from './read-orders.js';
import type { StoredOrder } from './stored-order.js';

const maySee = (context: Context, order: StoredOrder): boolean =>
  context.isAdmin || order.buyerId === context.buyerId;

/** Reads orders for requests, in batches. */
export class OrderReader {
  private readonly reads = new Batcher<string, StoredOrder | null>({
    ...ROW_LIMITS,
    run: (ids) => readOrders(this.db, ids),
  });
  private readonly snapshotReads = new Batcher<string, OrderSnapshot | null>({
    ...ROW_LIMITS,
    run: (ids) => readSnapshots(this.db, ids),
  });
  private readonly buyerReads = new Batcher<BuyerQuery, StoredOrder[]>({
    ...ROW_LIMITS,
    run: (queries) => readBuyersOrders(this.db, queries),
  });

  constructor(private readonly db: Db) {}

  /** Returns null if a buyer asks for another buyer's order. */
  async find(context: Context, id: string): Promise<StoredOrder | null> {
    const order = isId(id) ? await this.reads.add(id) : null;
    return order && maySee(context, order) ? order : null;
  }

  /** The same, for a command. */
  async findSnapshot(context: Context, id: string): Promise<OrderSnapshot | null> {
    const snapshot = isId(id) ? await this.snapshotReads.add(id) : null;
    return snapshot && maySee(context, snapshot.order) ? snapshot : null;
  }

  findByBuyer(query: BuyerQuery): Promise<StoredOrder[]> {
    return this.buyerReads.add(query);
  }
}
