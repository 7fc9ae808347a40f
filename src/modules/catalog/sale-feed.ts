import { setImmediate as nextTick } from 'node:timers/promises';
import { Feed, type Sink } from '../../api/subscriptions/feed.js';
import { Hub, type Room } from '../../api/subscriptions/hub.js';
import type { Clock } from '../../infra/postgres/clock.js';
import type { Catalog } from './catalog.js';
import { presentSale } from './present-sale.js';
import type { SaleUpdate } from './sale-types.js';

const RESEND_MS = 10_000;
/** A broadcast yields to the event loop after this many sockets, so that tokens and purchases are not delayed. */
const SOCKETS_PER_TICK = 250;

type Watcher = Sink<SaleUpdate>;

class SaleRoom implements Room<Watcher> {
  readonly close: () => void;
  private latest?: SaleUpdate;
  private latestJson = '';
  private sentAtMs = 0;

  constructor(
    catalog: Catalog,
    private readonly clock: Clock,
    saleId: string,
    watchers: ReadonlySet<Watcher>,
  ) {
    this.close = catalog.watch(saleId, async (record, nowMs) => {
      // A sale that went back to being a draft stops its countdown, and shows nothing new.
      const sale = record
        ? presentSale(record, nowMs, 'public')
        : this.latest && { ...this.latest.sale, phase: 'DRAFT' as const, published: false };
      if (!sale) return;
      // Compare only what the public sees. Otherwise the updates of a sale with hidden counts would reveal each order.
      const json = JSON.stringify(sale);
      if (json === this.latestJson && Math.abs(nowMs - this.sentAtMs) < RESEND_MS) return;
      this.latest = { serverTime: nowMs, sale };
      this.latestJson = json;
      this.sentAtMs = nowMs;
      for (const [index, watcher] of [...watchers].entries()) {
        if (watchers.has(watcher)) this.onJoin(watcher);
        if ((index + 1) % SOCKETS_PER_TICK === 0) await nextTick();
      }
    }).close;
  }

  onJoin(watcher: Watcher): void {
    if (!this.latest) return;
    // Browsers set their countdown by serverTime, so an update is shared only while that is fresh.
    const nowMs = this.clock.nowMs();
    if (nowMs - this.latest.serverTime > 5) this.latest = { serverTime: nowMs, sale: this.latest.sale };
    watcher.share(this.latest);
  }
}

export class SaleFeed {
  private readonly hub: Hub<Watcher>;

  constructor(catalog: Catalog, clock: Clock) {
    this.hub = new Hub((saleId, watchers) => new SaleRoom(catalog, clock, saleId, watchers));
  }

  open(saleId: string): Feed<SaleUpdate> {
    return new Feed((sink) => this.hub.join(saleId, sink));
  }
}
