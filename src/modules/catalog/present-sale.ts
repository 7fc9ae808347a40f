import { availabilityOf, type Counts, freeUnits, phaseOf, type SaleRecord } from './records.js';
import type { Sale } from './sale-types.js';

export function presentSale(sale: SaleRecord, nowMs: number, audience: 'public' | 'admin'): Sale {
  const showCounts = audience === 'admin' || !sale.hideCounts;
  return {
    // GraphQL shows only the fields that `Sale` declares.
    ...sale,
    phase: phaseOf(sale, nowMs),
    startsAt: sale.startsAtMs,
    endsAt: sale.endsAtMs,
    pausedAt: sale.pausedAtMs,
    seedHash: sale.admission === 'FAIR_LINE' ? sale.seedHash : null,
    isPresale: sale.presale !== null,
    presale: audience === 'admin' ? sale.presale : null,
    items: sale.items.map((item) => {
      const counts = sale.stock.items[item.id] as Counts;
      return {
        ...item,
        stock: showCounts ? counts.stock : null,
        remaining: showCounts ? freeUnits(counts) : null,
        availability: availabilityOf(counts, 1),
      };
    }),
  };
}
