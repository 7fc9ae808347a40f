import { type ApiError, badInput } from '../../api/errors.js';
import type { SaleRecord } from '../catalog/index.js';
import { findItems, type Line } from '../inventory/index.js';
import type { PricedLine } from '../orders/index.js';

export interface Price {
  lines: PricedLine[];
  units: number;
  total: number;
  /** What the order starts as. */
  status: 'HELD' | 'PAID';
}

/** The one place where an order gets its price. Gives an error if the lines do not fit the sale as this process knows it. */
export function priceOf(sale: SaleRecord, wanted: Line[]): Price | ApiError {
  const items = findItems(sale, wanted);
  if (!Array.isArray(items)) return items;
  let [units, total] = [0, 0];
  const lines = items.map(({ id: itemId, sku, price: unitPrice }, index) => {
    const { quantity } = wanted[index] as Line;
    units += quantity;
    total += quantity * unitPrice;
    return { itemId, sku, quantity, unitPrice };
  });
  if (!Number.isSafeInteger(total)) return badInput('input.lines', 'come to a total above 2^53 - 1');
  return {
    lines,
    units,
    total,
    status: sale.checkout === 'PAY_FROM_WALLET' || total === 0 ? 'PAID' : 'HELD',
  };
}
