import { Feed, type Outlet } from '../broadcast/feed.js';
import { Hub, type Room } from '../broadcast/hub.js';
import type { Db } from '../platform/database.js';
import { Loop } from '../platform/loop.js';
import type { Order } from './order-types.js';
import { readBuyersOrders } from './read-orders.js';

const MAX_BUYERS_PER_READ = 500;
const IDLE_REST_MS = 60_000;

interface Watcher {
  outlet: Outlet<Order>;
  sentVersions: Map<string, number>;
}

interface BuyerRoom extends Room<Watcher> {
  saleId: string;
  buyerId: string;
  watchers: ReadonlySet<Watcher>;
}

const roomKey = (saleId: string, buyerId: string): string => saleId + buyerId;

/** Events only say whose orders to read again, so one that comes twice or out of turn does no harm. */
export class OrderFeed {
  private readonly outdated = new Set<BuyerRoom>();
  private readonly loop = new Loop('Sending order updates', () => this.sendUpdates());
  private readonly hub = new Hub<Watcher, BuyerRoom>((key, watchers) => {
    const room: BuyerRoom = {
      saleId: key.slice(0, 36),
      buyerId: key.slice(36),
      watchers,
      greet: () => this.refresh(room),
      close: () => this.outdated.delete(room),
    };
    return room;
  });

  constructor(private readonly db: Db) {}

  open(saleId: string, buyerId: string): Feed<Order> {
    return new Feed((outlet) => this.hub.join(roomKey(saleId, buyerId), { outlet, sentVersions: new Map() }));
  }

  changed(saleId: string, buyerIds: string[]): void {
    for (const buyerId of buyerIds) {
      const room = this.hub.room(roomKey(saleId, buyerId));
      if (room) this.refresh(room);
    }
  }

  /** For when events may have been missed. */
  refreshAll(): void {
    for (const room of this.hub.rooms()) this.refresh(room);
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  private refresh(room: BuyerRoom): void {
    this.outdated.add(room);
    this.loop.wake();
  }

  private async sendUpdates(): Promise<number> {
    const rooms: BuyerRoom[] = [];
    for (const room of this.outdated) {
      this.outdated.delete(room);
      if (rooms.push(room) === MAX_BUYERS_PER_READ) break;
    }
    if (rooms.length === 0) return IDLE_REST_MS;
    try {
      const orders = await readBuyersOrders(
        this.db,
        rooms.map(({ saleId, buyerId }) => ({ saleId, buyerId })),
      );
      rooms.forEach((room, index) => {
        for (const order of orders[index]?.reverse() ?? []) sendIfNewer(room, order);
      });
    } catch (error) {
      for (const room of rooms) if (room.watchers.size > 0) this.outdated.add(room);
      throw error;
    }
    return 0;
  }
}

function sendIfNewer({ watchers }: BuyerRoom, order: Order): void {
  for (const { outlet, sentVersions } of watchers) {
    if (order.version <= (sentVersions.get(order.id) ?? 0)) continue;
    sentVersions.set(order.id, order.version);
    outlet.send(order, order.id);
  }
}
