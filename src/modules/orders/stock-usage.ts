// The stock and allowance that an order uses. Counters change by the difference between an order's usage before and
// after a change, so no change can release units twice, or fail to release them.

import { type HoldingMove, holdersOf, type ItemMove, type Line, unitsOf } from '../inventory/index.js';
import type { Order, OrderLine, PricedLine, Refund } from './order-types.js';
import type { StoredOrder } from './stored-order.js';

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
const isAbandoned = ({ status, history }: Order): boolean =>
  (status === 'EXPIRED' || status === 'CANCELLED') &&
  history.some(
    ({ event, actor }) => event === 'ORDER_EXPIRED' || (event === 'ORDER_CANCELLED' && actor === 'BUYER'),
  );

function allowanceUsedBy(order: Order): number {
  return order.status === 'HELD' || order.status === 'PAID' ? unitsOf(unrefundedLines(order)) : 0;
}

/** Units that were refunded but not restocked still count as sold: they are gone. */
function stockUsedBy(
  order: Order,
  { itemId, quantity }: Line,
): Record<'held' | 'sold' | 'abandoned', number> {
  const { status, refunds } = order;
  const restocks = refunds.filter((refund) => refund.restocked);
  return {
    held: status === 'HELD' ? quantity : 0,
    sold: status === 'PAID' || status === 'REFUNDED' ? quantity - unitsIn(restocks, itemId) : 0,
    abandoned: isAbandoned(order) ? quantity : 0,
  };
}

export const itemMovesBetween = (before: Order, after: Order): ItemMove[] =>
  before.lines.flatMap((line) => {
    const [from, to] = [stockUsedBy(before, line), stockUsedBy(after, line)];
    const [held, sold] = [to.held - from.held, to.sold - from.sold];
    if (held === 0 && sold === 0) return [];
    return { itemId: line.itemId, held, sold, abandoned: to.abandoned - from.abandoned };
  });

export function holdingMovesBetween(before: StoredOrder, after: StoredOrder): HoldingMove[] {
  const units = allowanceUsedBy(after) - allowanceUsedBy(before);
  const abandoned = Number(isAbandoned(after)) - Number(isAbandoned(before));
  if (units === 0 && abandoned === 0) return [];
  const abandonedItemIds = abandoned > 0 ? after.lines.map(({ itemId }) => itemId) : [];
  return holdersOf(after).map((holderId) => ({ holderId, units, abandoned, abandonedItemIds }));
}
