import { badInput, notFound } from '../../api/errors.js';
import type { SaleRecord } from '../catalog/index.js';

export function requireFairLine(sale: SaleRecord | null, field = 'saleId'): SaleRecord {
  if (!sale) throw notFound(field, 'sale');
  if (sale.admission !== 'FAIR_LINE')
    throw badInput(field, 'names a FIRST_COME sale, which has no fair line');
  return sale;
}
