import { startLineMover } from './admission/line/mover.js';
import { startEndingPauses } from './catalog/end-pauses.js';
import type { SaleEditor } from './catalog/sale-editor.js';
import type { Gate } from './gate/gate.js';
import { startClearingRehearsals } from './orders/clear-rehearsals.js';
import { startExpiry } from './orders/expiry.js';
import type { OrderDesk } from './orders/order-desk.js';
import { startRelay } from './outbox/outbox.js';
import type { Config } from './platform/config.js';
import { lead } from './platform/leadership.js';
import type { OnStop } from './platform/lifetime.js';
import type { News } from './platform/news.js';
import type { Stores } from './platform/stores.js';
import { startReconciler } from './stock/reconciler.js';
import type { AddressPolicy } from './webhooks/address-policy.js';
import type { Announced } from './webhooks/deliveries.js';
import { queueDeliveries } from './webhooks/deliveries.js';
import { startSenders } from './webhooks/senders.js';

export interface Topics {
  catalogEdited: null;
  lineChanged: string;
  ordersChanged: [saleId: string, buyerIds: string[], orderIds?: string[]][];
}

export interface BackgroundParts {
  config: Config;
  stores: Stores;
  news: News<Topics>;
  desk: OrderDesk;
  gate: Gate;
  editor: SaleEditor;
  addressPolicy: AddressPolicy;
}

/** Starts the work that no request waits for. Most of it is shared among all who run it; the rest is the leader's. */
export function startBackground(
  { config, stores, news, desk, gate, editor, addressPolicy }: BackgroundParts,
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
