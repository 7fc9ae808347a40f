import type { HoldingMove, ItemMove } from '../inventory/index.js';
import type { OrderSnapshot } from './order-snapshots.js';
import type { Actor, HistoryEntry } from './order-types.js';
import { holdingMovesBetween, itemMovesBetween } from './stock-usage.js';
import { type StoredOrder, toOrder } from './stored-order.js';
import { allows, TRANSITIONS, type Transition } from './transitions.js';

/** One command's changes to one order. They are decided in memory, and saved only if the snapshot still holds. */
export class OrderUnitOfWork {
  readonly before: StoredOrder;
  readonly nowMs: number;
  after: StoredOrder;
  /** What the buyer's wallet gains, or if negative, pays. */
  walletAmount = 0;
  itemMoves: ItemMove[] = [];
  holdingMoves: HoldingMove[] = [];

  constructor(readonly snapshot: OrderSnapshot) {
    this.before = snapshot.order;
    this.after = snapshot.order;
    this.nowMs = snapshot.nowMs;
  }

  /** The time from which a hold is extended. It stops during a pause. */
  get holdClockMs(): number {
    return this.snapshot.pausedAtMs ?? this.nowMs;
  }

  get newReferences(): string[] {
    return this.after.payments.slice(this.before.payments.length).map(({ reference }) => reference);
  }

  /** Whether free units or allowances change. Paying for a held order changes neither. */
  get needsSaleLock(): boolean {
    return this.holdingMoves.length > 0 || this.itemMoves.some(({ held = 0, sold = 0 }) => held + sold !== 0);
  }

  change(
    event: Transition,
    actor: Actor,
    fields: Partial<StoredOrder> = {},
    details?: Pick<HistoryEntry, 'paymentId'>,
  ): StoredOrder {
    const order = this.after;
    if (!allows(order, event)) throw new Error(`${event} cannot happen to an order that is ${order.status}.`);
    const status = TRANSITIONS[event].to ?? order.status;
    const version = order.version + 1;
    const history = [...order.history, { event, actor, at: this.nowMs, version, status, ...details }];
    this.after = toOrder({ ...order, ...fields, status, version, history, updatedAt: this.nowMs });
    if (status !== 'HELD') this.after.payBy = null;
    this.itemMoves = itemMovesBetween(this.before, this.after);
    this.holdingMoves = holdingMovesBetween(this.before, this.after);
    return this.after;
  }

  /** Stores the key of an extendHold. Nothing that the API shows changes, so there is no event and no new version. */
  noteExtension(extension: StoredOrder['extensions'][number]): StoredOrder {
    this.after = toOrder({ ...this.after, extensions: [...this.after.extensions, extension] });
    return this.after;
  }
}
