// The stock and allowance that an order uses. Counters change by the difference between an order's usage before and
// after a change, so no change can release units twice, or fail to release them.

import { type ItemMove, type Line, unitsOf } from '../inventory/index.js';
import type { Order, OrderLine, PricedLine, Refund } from './order-types.js';

const unitsIn = (refunds: Refund[], itemId: string): number =>
  refunds.reduce(
    (units, { lines }) => units + (lines.find((line) => line.itemId === itemId)?.quantity ?? 0),
    0,
  );

export const withNetQuantities = (lines: PricedLine[], refunds: Refund[]): OrderLine[] =>
  lines.map((line) => ({ ...line, netQuantity: line.quantity - unitsIn(refunds, line.itemId) }));

/** The order's lines, less what has been refunded. */
export const unrefundedLines = ({ lines, refunds }: Order): Line[] =>
  withNetQuantities(lines, refunds)
    .map(({ itemId, netQuantity }) => ({ itemId, quantity: netQuantity }))
    .filter((line) => line.quantity > 0);

/** Whether its buyer cancelled it or let it expire. An order that the shop cancelled, or that was paid late, does not count. */
export const isAbandoned = ({ status, history }: Order): boolean =>
  (status === 'EXPIRED' || status === 'CANCELLED') &&
  history.some(
    ({ event, actor }) => event === 'ORDER_EXPIRED' || (event === 'ORDER_CANCELLED' && actor === 'BUYER'),
  );

export function allowanceUsedBy(order: Order): number {
  return order.status === 'HELD' || order.status === 'PAID' ? unitsOf(unrefundedLines(order)) : 0;
}

/** Units that were refunded but not restocked still count as sold: they are gone. */
export function stockUsedBy(order: Order): Required<Omit<ItemMove, 'stock'>>[] {
  const { status, lines, refunds } = order;
  const restocks = refunds.filter((refund) => refund.restocked);
  return lines.map(({ itemId, quantity }) => ({
    itemId,
    held: status === 'HELD' ? quantity : 0,
    sold: status === 'PAID' || status === 'REFUNDED' ? quantity - unitsIn(restocks, itemId) : 0,
    abandoned: isAbandoned(order) ? quantity : 0,
  }));
}
