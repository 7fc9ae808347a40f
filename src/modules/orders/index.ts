export { Address, addressRule } from './address.js';
export { startClearingRehearsals } from './clear-rehearsals.js';
export { OVERDUE_SALES, startExpiry } from './expiry.js';
export { isSameKey, maskKey } from './masked-keys.js';
export { OrderCommandQueue } from './order-command-queue.js';
export { OrderCommandResolver } from './order-command-resolver.js';
export { type Command, cancel, closed, eraseAddress, type OrderCommand } from './order-commands.js';
export { eventsIn, type OrderEvent, type OrderEventGroup } from './order-events.js';
export { OrderFeed } from './order-feed.js';
export { OrderId } from './order-id.js';
export { OrderPayment, PaymentOutcome } from './order-payment.js';
export { OrderReader } from './order-reader.js';
export { OrderResolver } from './order-resolver.js';
export {
  HistoryEntry,
  ORDER_EVENTS,
  Order,
  OrderLine,
  OrderResult,
  OrderStatus,
  type PricedLine,
} from './order-types.js';
export type { OrderUnitOfWork } from './order-unit-of-work.js';
export { postponeDeadlines } from './postpone-deadlines.js';
export { readBuyersOrders, readOrders } from './read-orders.js';
export { unrefundedLines, withNetQuantities } from './stock-usage.js';
export type { StoredOrder } from './stored-order.js';
export { allows } from './transitions.js';
