import { availabilityOf, type Counts, freeUnits, phaseOf, type SaleRecord } from './records.js';
import type { Sale } from './sale-types.js';

export function presentSale(sale: SaleRecord, nowMs: number, audience: 'public' | 'admin'): Sale {
  const showCounts = audience === 'admin' || !sale.hideCounts;
  return {
    id: sale.id,
    title: sale.title,
    phase: phaseOf(sale, nowMs),
    published: sale.published,
    hideCounts: sale.hideCounts,
    startsAt: sale.startsAtMs,
    endsAt: sale.endsAtMs,
    pausedAt: sale.pausedAtMs,
    currency: sale.currency,
    limitPerBuyer: sale.limitPerBuyer,
    admission: sale.admission,
    turnSeconds: sale.turnSeconds,
    turnsPerSecond: sale.turnsPerSecond,
    seedHash: sale.admission === 'FAIR_LINE' ? sale.seedHash : null,
    checkout: sale.checkout,
    holdSeconds: sale.holdSeconds,
    maxAbandonedHolds: sale.maxAbandonedHolds,
    challenge: sale.challenge,
    allowProofOfWork: sale.allowProofOfWork,
    isPresale: sale.presale !== null,
    presale: audience === 'admin' ? sale.presale : null,
    minAnswerMs: sale.minAnswerMs,
    answerSpreadMs: sale.answerSpreadMs,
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
