import { Feed, type Outlet } from '../broadcast/feed.js';
import { Hub, type Room } from '../broadcast/hub.js';
import type { Catalog } from '../catalog/catalog.js';
import type { PurchaseAccess } from './access-types.js';
import type { Door, Tokens } from './tokens.js';

interface Waiter {
  buyerId: string;
  outlet: Outlet<PurchaseAccess>;
}

export class AccessFeed {
  private readonly hub = new Hub<Waiter>((saleId, waiters) => this.openRoom(saleId, waiters));

  constructor(
    private readonly catalog: Catalog,
    private readonly tokens: Tokens,
  ) {}

  open(saleId: string, buyerId: string): Feed<PurchaseAccess> {
    return new Feed((outlet) => this.hub.join(saleId, { buyerId, outlet }));
  }

  private openRoom(saleId: string, waiters: ReadonlySet<Waiter>): Room<Waiter> {
    const { tokens } = this;
    let door: Door | undefined;
    let renewAtMs = 0;
    const greet = ({ buyerId, outlet }: Waiter): void => {
      if (door) outlet.send(tokens.accessAt(door, buyerId));
    };
    const close = this.catalog.watch(saleId, async (sale, nowMs) => {
      const next = sale ? await tokens.doorOf(sale, nowMs) : 'WAITING_FOR_START';
      if (next === door && nowMs < renewAtMs) return;
      door = next;
      renewAtMs = typeof door === 'string' ? Number.POSITIVE_INFINITY : nowMs + tokens.lifetimeMs / 2;
      // In one go: serving the first buyers' purchases meanwhile would hold back the last ones' tokens.
      for (const waiter of waiters) greet(waiter);
    });
    return { greet, close };
  }
}
