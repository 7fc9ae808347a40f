import { runAsLeader } from './infra/jobs/leadership.js';
import { startRelay } from './infra/jobs/outbox.js';
import type { OnStop } from './infra/lifetime.js';
import { startEndingPauses } from './modules/catalog/index.js';
import { startTurnScheduler } from './modules/fair-line/index.js';
import { startReconciler, startRollingUpPaidUnits } from './modules/inventory/index.js';
import { startClearingRehearsals, startExpiry } from './modules/orders/index.js';
import { type OutboxEvent, queueDeliveries, startSenders } from './modules/webhooks/index.js';
import type { Services } from './services.js';

/** Starts the work that no request waits for. Most of it is shared among all who run it; the rest is the leader's. */
export function startBackground(
  { config, stores, pubSub, orderCommands, gate, editor, addressPolicy }: Services,
  onStop: OnStop,
): void {
  const { db, jobsDb } = stores;
  const jobs = [
    startRelay<OutboxEvent>(jobsDb, async (events) => {
      await queueDeliveries(jobsDb, events);
      await pubSub.publish(
        'ordersChanged',
        events.flatMap((event) =>
          'orderIds' in event ? [[event.saleId, event.buyerIds, event.orderIds]] : [],
        ),
      );
    }),
    startExpiry(jobsDb, orderCommands),
    startSenders(stores, addressPolicy, config),
    runAsLeader(db, () => [
      startReconciler(jobsDb, gate),
      startRollingUpPaidUnits(jobsDb),
      startClearingRehearsals(jobsDb),
      startEndingPauses(jobsDb, editor),
      startTurnScheduler(stores, (saleId) => pubSub.publish('lineChanged', saleId)),
    ]),
  ];
  for (const job of jobs) onStop(() => job.stop());
}
