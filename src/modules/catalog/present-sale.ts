import { availabilityOf, type Counts, freeUnits, phaseOf, type SaleRecord } from './records.js';
import type { Sale } from './sale-types.js';

export function presentSale(sale: SaleRecord, nowMs: number, audience: 'public' | 'admin'): Sale {
  const showCounts = audience === 'admin' || !sale.hideCounts;
  // The feed pushes a sale whenever this result changes, so it must not have what the public cannot see change.
  const { stock, servedAtMs, termsVersion, presaleVersion, quizVersion, ...settings } = sale;
  return {
    // GraphQL shows only the fields that `Sale` declares.
    ...settings,
    phase: phaseOf(sale, nowMs),
    startsAt: sale.startsAtMs,
    endsAt: sale.endsAtMs,
    pausedAt: sale.pausedAtMs,
    seedHash: sale.admission === 'FAIR_LINE' ? sale.seedHash : null,
    isPresale: sale.presale !== null,
    presale: audience === 'admin' ? sale.presale : null,
    items: sale.items.map((item) => {
      const counts = stock.items[item.id] as Counts;
      return {
        ...item,
        stock: showCounts ? counts.stock : null,
        remaining: showCounts ? freeUnits(counts) : null,
        availability: availabilityOf(counts, 1),
      };
    }),
  };
}
