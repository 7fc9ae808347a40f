import { isDeepStrictEqual } from 'node:util';
import { badInput } from '../../api/errors.js';
import { Refusal } from '../../api/refusal.js';
import type { Address } from './address.js';
import { isSameKey } from './masked-keys.js';
import type { Actor, Order } from './order-types.js';
import type { OrderUnitOfWork } from './order-unit-of-work.js';
import type { StoredOrder } from './stored-order.js';
import { allows } from './transitions.js';

export interface Command<Result> {
  /** Runs again if the order changes before the save, so it must have no effect outside `unitOfWork`. */
  decide(order: StoredOrder, unitOfWork: OrderUnitOfWork): Result;
  /** Gives the result instead, if Postgres finds the payment reference in use, or the wallet unable to take the amount. */
  onRejected?(): Result;
}

export type OrderCommand = Command<Order | Refusal>;

export const MAX_EXTENSION_SECONDS = 1800;
/** Stops one buyer from making an order's history and webhooks grow without limit. */
const MAX_ADDRESS_CHANGES = 20;

export const closed = ({ status, fulfilledAt }: Order): Refusal =>
  new Refusal(
    'ORDER_CLOSED',
    undefined,
    `The order is ${status}${fulfilledAt ? ' and fulfilled' : ''}, which does not allow this.`,
  );

export const expire: Command<Order> = {
  decide: (_order, unitOfWork) => unitOfWork.change('ORDER_EXPIRED', 'SYSTEM'),
};

export const cancel = (actor: Actor): OrderCommand => ({
  decide(order, unitOfWork) {
    if (order.status === 'CANCELLED') return order;
    // Cancelling an expired order prevents a late payment. Only the shop may decide that.
    if (order.status === 'EXPIRED' && actor !== 'ADMIN') return closed(order);
    return allows(order, 'ORDER_CANCELLED') ? unitOfWork.change('ORDER_CANCELLED', actor) : closed(order);
  },
});

export const extendHold = (seconds: number, key: string): OrderCommand => ({
  decide(order, unitOfWork) {
    const earlier = order.extensions.find((extension) => isSameKey(extension.key, key));
    if (earlier) return earlier.seconds === seconds ? order : new Refusal('KEY_REUSED');
    if (order.payBy === null) return closed(order);
    const wantedMs = unitOfWork.holdClockMs + seconds * 1000 - order.payBy;
    const addedMs = Math.min(wantedMs, MAX_EXTENSION_SECONDS * 1000 - order.extendedMs);
    // Store the key even if no time is added now. Otherwise a later retry would add time.
    const noted = unitOfWork.noteExtension({ key, seconds });
    if (addedMs <= 0) return noted;
    return unitOfWork.change('ORDER_HOLD_EXTENDED', 'ADMIN', {
      payBy: order.payBy + addedMs,
      extendedMs: order.extendedMs + addedMs,
    });
  },
});

export const setAddress = (actor: Actor, address: Address): OrderCommand => ({
  decide(order, unitOfWork) {
    if (isDeepStrictEqual(order.address, address)) return order;
    // The shop can still add an address to a fulfilled order that has none.
    const isFinal = order.fulfilledAt !== null && (actor === 'BUYER' || order.address !== null);
    if (isFinal || !allows(order, 'ORDER_ADDRESS_CHANGED')) return closed(order);
    const changes = order.history.filter(
      (entry) => entry.event === 'ORDER_ADDRESS_CHANGED' && entry.actor === 'BUYER',
    );
    if (actor === 'BUYER' && changes.length >= MAX_ADDRESS_CHANGES) {
      throw badInput(
        'address',
        `has been changed ${MAX_ADDRESS_CHANGES} times, and now only the shop can change it`,
      );
    }
    return unitOfWork.change('ORDER_ADDRESS_CHANGED', actor, { address });
  },
});

export const fulfil: OrderCommand = {
  decide(order, unitOfWork) {
    if (order.fulfilledAt !== null) return order;
    return allows(order, 'ORDER_FULFILLED')
      ? unitOfWork.change('ORDER_FULFILLED', 'ADMIN', { fulfilledAt: unitOfWork.nowMs })
      : closed(order);
  },
};

export const eraseAddress: Command<Order> = {
  decide: (order, unitOfWork) =>
    order.address ? unitOfWork.change('ORDER_ADDRESS_ERASED', 'ADMIN', { address: null }) : order,
};
