import type { Buyer } from '../api/context.js';
import { Feed, type Outlet } from '../broadcast/feed.js';
import { Hub, type Room } from '../broadcast/hub.js';
import type { Catalog } from '../catalog/catalog.js';
import type { PurchaseAccess } from './access-types.js';
import { CLOSED_DOOR, type Door, type Tokens } from './tokens.js';

interface Waiter {
  buyer: Buyer;
  outlet: Outlet<PurchaseAccess>;
  toldState?: PurchaseAccess['state'];
}

export class AccessFeed {
  private readonly hub = new Hub<Waiter>((saleId, waiters) => this.openRoom(saleId, waiters));

  constructor(
    private readonly catalog: Catalog,
    private readonly tokens: Tokens,
  ) {}

  open(saleId: string, buyer: Buyer): Feed<PurchaseAccess> {
    return new Feed((outlet) => this.hub.join(saleId, { buyer, outlet }));
  }

  /** By sale. */
  countOnline(): Map<string, number> {
    return this.hub.sizes();
  }

  private openRoom(saleId: string, waiters: ReadonlySet<Waiter>): Room<Waiter> {
    const { tokens } = this;
    let door: Door | undefined;
    let renewAtMs = 0;
    const tell = (waiter: Waiter, renews = false): void => {
      if (!door) return;
      const state = tokens.stateAt(door, waiter.buyer);
      if (state === waiter.toldState && !(renews && state === 'GRANTED')) return;
      waiter.toldState = state;
      waiter.outlet.send(tokens.accessAt(door, waiter.buyer));
    };
    const close = this.catalog.watch(saleId, async (sale, nowMs) => {
      const next = sale ? await tokens.doorOf(sale, nowMs) : { ...CLOSED_DOOR, guests: door?.guests };
      const renews = typeof next.key !== 'string' && nowMs >= renewAtMs;
      if (next.key === door?.key && next.guests === door.guests && !renews) return;
      door = next;
      if (renews) renewAtMs = nowMs + tokens.lifetimeMs / 2;
      // In one go: serving the first buyers' purchases meanwhile would hold back the last ones' tokens.
      for (const waiter of waiters) tell(waiter, renews);
    });
    return { greet: tell, close };
  }
}
