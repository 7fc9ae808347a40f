import { startLineMover } from './modules/fair-line/turn-scheduler.js';
import { startEndingPauses } from './modules/catalog/end-pauses.js';
import { startClearingRehearsals } from './modules/orders/clear-rehearsals.js';
import { startExpiry } from './modules/orders/expiry.js';
import { startRelay } from './infra/jobs/outbox.js';
import { lead } from './infra/jobs/leadership.js';
import type { OnStop } from './infra/lifetime.js';
import type { Services } from './services.js';
import { startReconciler } from './modules/inventory/reconciler.js';
import type { Announced } from './modules/webhooks/deliveries.js';
import { queueDeliveries } from './modules/webhooks/deliveries.js';
import { startSenders } from './modules/webhooks/senders.js';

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
