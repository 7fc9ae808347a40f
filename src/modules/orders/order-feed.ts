import { Feed, type Sink } from '../../api/subscriptions/feed.js';
import { Hub, type Room } from '../../api/subscriptions/hub.js';
import { Loop } from '../../infra/jobs/loop.js';
import type { Stores } from '../../infra/stores.js';
import type { Order } from './order-types.js';
import { readBuyersOrders, readOrders } from './read-orders.js';

const MAX_PER_READ = 500;
/** A buyer can have any number of orders. Without a limit, each new subscription would be sent all of them. */
const MAX_ORDERS_AT_FIRST = 100;
const IDLE_REST_MS = 60_000;

interface Watcher {
  sink: Sink<Order>;
  sentVersions: Map<string, number>;
}

interface BuyerRoom extends Room<Watcher> {
  saleId: string;
  buyerId: string;
  watchers: ReadonlySet<Watcher>;
}

const roomKey = (saleId: string, buyerId: string): string => saleId + buyerId;

/** An event only says which orders to read again, so duplicate or reordered events are harmless. */
export class OrderFeed {
  /** The rooms whose orders must be read again. */
  private readonly outdated = new Set<BuyerRoom>();
  private readonly changedIds = new Set<string>();
  private readonly loop = new Loop('Sending order updates', () => this.sendUpdates());
  private readonly hub = new Hub<Watcher, BuyerRoom>((key, watchers) => {
    const room: BuyerRoom = {
      saleId: key.slice(0, 36),
      buyerId: key.slice(36),
      watchers,
      onJoin: () => this.refresh(room),
      close: () => this.outdated.delete(room),
    };
    return room;
  });

  constructor(private readonly stores: Pick<Stores, 'db' | 'durability'>) {}

  open(saleId: string, buyerId: string): Feed<Order> {
    return new Feed((sink) => this.hub.join(roomKey(saleId, buyerId), { sink, sentVersions: new Map() }));
  }

  /** Without `orderIds`, the buyers' newest orders are read. */
  changed(saleId: string, buyerIds: string[], orderIds: string[] = []): void {
    buyerIds.forEach((buyerId, index) => {
      const [room, orderId] = [this.hub.room(roomKey(saleId, buyerId)), orderIds[index]];
      if (room && orderId) this.changedIds.add(orderId);
      else if (room) this.outdated.add(room);
    });
    if (this.changedIds.size + this.outdated.size > 0) this.loop.wake();
  }

  /** Call it when events may have been missed. */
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
    const [rooms, ids] = [takeSome(this.outdated), takeSome(this.changedIds)];
    if (rooms.length + ids.length === 0) return IDLE_REST_MS;
    try {
      const orders = await this.stores.durability.replicated(
        () => this.read(rooms, ids),
        ({ length }) => length > 0,
      );
      for (const order of orders) {
        const room = this.hub.room(roomKey(order.saleId, order.buyerId));
        if (room) sendIfNewer(room, order);
      }
    } catch (error) {
      for (const room of rooms) if (room.watchers.size > 0) this.outdated.add(room);
      for (const id of ids) this.changedIds.add(id);
      throw error;
    }
    return 0;
  }

  private async read(rooms: BuyerRoom[], ids: string[]): Promise<Order[]> {
    const { db } = this.stores;
    const queries = rooms.map(({ saleId, buyerId }) => ({ saleId, buyerId, limit: MAX_ORDERS_AT_FIRST }));
    const newest = rooms.length > 0 ? await readBuyersOrders(db, queries) : [];
    const changed = ids.length > 0 ? await readOrders(db, ids) : [];
    return [...newest.flatMap((orders) => orders.reverse()), ...changed.flatMap((order) => order ?? [])];
  }
}

function takeSome<Entry>(entries: Set<Entry>): Entry[] {
  const taken: Entry[] = [];
  for (const entry of entries) {
    entries.delete(entry);
    if (taken.push(entry) === MAX_PER_READ) break;
  }
  return taken;
}

function sendIfNewer({ watchers }: BuyerRoom, order: Order): void {
  for (const { sink, sentVersions } of watchers) {
    if (order.version <= (sentVersions.get(order.id) ?? 0)) continue;
    sentVersions.set(order.id, order.version);
    sink.send(order, order.id);
  }
}
