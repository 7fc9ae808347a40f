import { startLineMover } from './admission/line/mover.js';
import { startEndingPauses } from './catalog/end-pauses.js';
import { startClearingRehearsals } from './orders/clear-rehearsals.js';
import { startExpiry } from './orders/expiry.js';
import { startRelay } from './outbox/outbox.js';
import { lead } from './platform/leadership.js';
import type { OnStop } from './platform/lifetime.js';
import type { Services } from './services.js';
import { startReconciler } from './stock/reconciler.js';
import type { Announced } from './webhooks/deliveries.js';
import { queueDeliveries } from './webhooks/deliveries.js';
import { startSenders } from './webhooks/senders.js';

/** Starts the work that no request waits for. Most of it is shared among all who run it; the rest is the leader's. */
export function startBackground(
  { config, stores, news, desk, gate, editor, addressPolicy }: Services,
  onStop: OnStop,
): void {
  const { db, backOfficeDb } = stores;
  const jobs = [
    startRelay<Announced>(backOfficeDb, async (events) => {
      await queueDeliveries(backOfficeDb, events);
      await news.publish(
        'ordersChanged',
        events.flatMap((event) =>
          'orderIds' in event ? [[event.saleId, event.buyerIds, event.orderIds]] : [],
        ),
      );
    }),
    startExpiry(backOfficeDb, desk),
    startSenders(stores, addressPolicy, config),
    lead(db, () => [
      startReconciler(backOfficeDb, gate),
      startClearingRehearsals(backOfficeDb),
      startEndingPauses(backOfficeDb, editor),
      startLineMover(stores, (saleId) => news.publish('lineChanged', saleId)),
    ]),
  ];
  for (const job of jobs) onStop(() => job.stop());
}
