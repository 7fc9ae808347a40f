import type { Tx } from '../../infra/postgres/database.js';
import { type Counts, expiryClockMs, freeUnits, type SaleState } from '../catalog/index.js';
import { isInFairLine, readAwaitedItems, readEntries } from '../fair-line/index.js';
import { type Allowance, type HoldingMove, holdersOf, moveStock, unitsOf } from '../inventory/index.js';
import type { Actor, HistoryEntry } from './order-types.js';
import { type Revision, saveOrders } from './save-orders.js';
import { allowanceUsedBy, isAbandoned, stockUsedBy } from './stock-usage.js';
import { type StoredOrder, toOrder } from './stored-order.js';
import { allows, TRANSITIONS, type Transition } from './transitions.js';

/** Some orders of one locked sale. Changes are decided in memory, one after another, and saved together. */
export class OrderUnitOfWork {
  /** The time from which a hold is extended. It stops during a pause. */
  readonly holdClockMs: number;
  /** A hold has expired if its deadline is this time or earlier. */
  readonly expiryClockMs: number;
  private readonly revisions = new Map<string, Revision>();
  private readonly itemMoves = new Map<string, ReturnType<typeof stockUsedBy>[number]>();
  private readonly holdingMoves = new Map<string, HoldingMove>();

  constructor(
    private readonly saleId: string,
    private readonly sale: SaleState,
    readonly nowMs: number,
  ) {
    this.holdClockMs = sale.pausedAtMs ?? nowMs;
    this.expiryClockMs = Math.min(expiryClockMs(sale), nowMs);
  }

  /** Returns the order with its unsaved changes. If its deadline has passed, this expires it first. */
  current(stored: StoredOrder): StoredOrder {
    const order = this.revisions.get(stored.id)?.after ?? stored;
    return order.payBy !== null && order.payBy <= this.expiryClockMs
      ? this.change(order, 'ORDER_EXPIRED', 'SYSTEM')
      : order;
  }

  /** `order` must come from `current` or from an earlier `change`. */
  change(
    order: StoredOrder,
    event: Transition,
    actor: Actor,
    fields: Partial<StoredOrder> = {},
    details?: Pick<HistoryEntry, 'paymentId'>,
  ): StoredOrder {
    if (!allows(order, event)) throw new Error(`${event} cannot happen to an order that is ${order.status}.`);
    const status = TRANSITIONS[event].to ?? order.status;
    const version = order.version + 1;
    const history = [...order.history, { event, actor, at: this.nowMs, version, status, ...details }];
    const after = toOrder({ ...order, ...fields, status, version, history, updatedAt: this.nowMs });
    if (status !== 'HELD') after.payBy = null;
    this.revise(order, after);
    this.count(order, -1);
    this.count(after, 1);
    return after;
  }

  /** Stores the key of an extendHold. Nothing that the API shows changes, so there is no event and no new version. */
  noteExtension(order: StoredOrder, extension: StoredOrder['extensions'][number]): StoredOrder {
    const after = toOrder({ ...order, extensions: [...order.extensions, extension] });
    this.revise(order, after);
    return after;
  }

  /** Whether a stored order has expired, or `current` would expire it. */
  hasExpired({ status, payBy }: StoredOrder): boolean {
    return status === 'EXPIRED' || (payBy !== null && payBy <= this.expiryClockMs);
  }

  /** Whether stock and limits let an expired order take its units again. `stored` has no unsaved changes in it. */
  hasRoomFor(order: StoredOrder, stored: Map<string, Allowance>): boolean {
    const { lines } = order;
    const isAllowed = (holder: string): boolean =>
      unitsOf(lines) <=
      (stored.get(holder) as Allowance).unitsLeft - (this.holdingMoves.get(holder)?.units ?? 0);
    const isFree = ({ itemId, quantity }: StoredOrder['lines'][number]): boolean => {
      const { held = 0, sold = 0 } = this.itemMoves.get(itemId) ?? {};
      return quantity <= freeUnits(this.sale.stock.items[itemId] as Counts) - held - sold;
    };
    return holdersOf(order).every(isAllowed) && lines.every(isFree);
  }

  /** The ids of the orders that cannot be paid late: an entrant waits for their items, or their buyer has joined again. */
  async readKeptByFairLine(tx: Tx, expired: StoredOrder[]): Promise<Set<string>> {
    if (expired.length === 0 || this.sale.admission !== 'FAIR_LINE' || this.nowMs >= this.sale.endsAtMs)
      return new Set();
    const awaited = await readAwaitedItems(tx, this.saleId);
    const holders = expired.flatMap(holdersOf);
    const entries = await readEntries(tx, this.saleId, holders, holders);
    const inLine = new Set([...entries.values()].filter(isInFairLine).flatMap(holdersOf));
    const kept = expired.filter(
      (order) =>
        order.lines.some(({ itemId }) => awaited.has(itemId)) ||
        holdersOf(order).some((holder) => inLine.has(holder)),
    );
    return new Set(kept.map(({ id }) => id));
  }

  async save(tx: Tx): Promise<void> {
    const items = [...this.itemMoves.values()].filter(({ held, sold }) => held !== 0 || sold !== 0);
    const holdings = [...this.holdingMoves.values()].filter(
      ({ units, abandoned }) => units !== 0 || abandoned !== 0,
    );
    await saveOrders(tx, [...this.revisions.values()]);
    await moveStock(tx, this.saleId, this.nowMs, items, holdings);
  }

  private revise(order: StoredOrder, after: StoredOrder): void {
    this.revisions.set(order.id, { before: this.revisions.get(order.id)?.before ?? order, after });
  }

  private count(order: StoredOrder, sign: 1 | -1): void {
    for (const { itemId, held, sold, abandoned } of stockUsedBy(order)) {
      const move = this.itemMoves.get(itemId) ?? { itemId, held: 0, sold: 0, abandoned: 0 };
      move.held += sign * held;
      move.sold += sign * sold;
      move.abandoned += sign * abandoned;
      this.itemMoves.set(itemId, move);
    }
    for (const holderId of holdersOf(order)) {
      const move = this.holdingMoves.get(holderId) ?? {
        holderId,
        units: 0,
        abandoned: 0,
        abandonedItemIds: [],
      };
      if (sign > 0 && isAbandoned(order))
        move.abandonedItemIds.push(...order.lines.map(({ itemId }) => itemId));
      move.units += sign * allowanceUsedBy(order);
      move.abandoned += sign * Number(isAbandoned(order));
      this.holdingMoves.set(holderId, move);
    }
  }
}
