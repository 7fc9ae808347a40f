import type { Order, OrderEventType } from './order-types.js';

type Status = Order['status'];

const ANY: Status[] = ['HELD', 'PAID', 'EXPIRED', 'CANCELLED', 'REFUNDED'];

export type Transition = Exclude<OrderEventType, 'ORDER_CREATED'>;

/** Every way in which an order can change. Without `to`, its status stays. */
export const TRANSITIONS: Record<Transition, { from: Status[]; to?: Status }> = {
  ORDER_PAID: { from: ['HELD', 'EXPIRED'], to: 'PAID' },
  ORDER_EXPIRED: { from: ['HELD'], to: 'EXPIRED' },
  ORDER_CANCELLED: { from: ['HELD', 'EXPIRED'], to: 'CANCELLED' },
  ORDER_HOLD_EXTENDED: { from: ['HELD'] },
  ORDER_ADDRESS_CHANGED: { from: ['HELD', 'PAID'] },
  ORDER_FULFILLED: { from: ['PAID'] },
  ORDER_PARTLY_REFUNDED: { from: ['PAID'] },
  ORDER_REFUNDED: { from: ['PAID'], to: 'REFUNDED' },
  ORDER_ADDRESS_ERASED: { from: ANY },
  PAYMENT_APPLIED: { from: ['PAID'] },
  PAYMENT_OWED_BACK: { from: ANY },
  PAYMENT_SETTLED: { from: ANY },
};

export const allows = (order: Order, transition: Transition): boolean =>
  TRANSITIONS[transition].from.includes(order.status);
