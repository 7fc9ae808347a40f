import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Buyer } from '../../api/context.js';
import type { Outlet } from '../../api/subscriptions/feed.js';
import { BLANK, Feed } from '../../api/subscriptions/feed.js';
import type { Room } from '../../api/subscriptions/hub.js';
import { Hub } from '../../api/subscriptions/hub.js';
import type { Catalog, SaleWatch } from '../catalog/catalog.js';
import type { PurchaseAccess } from './access-types.js';
import type { Door, Tokens } from './tokens.js';
import { CLOSED_DOOR } from './tokens.js';

/** Hints that a line has changed are gathered for this long. */
const HINT_MS = 50;
/** Purchases get their turn between one slice of a line and the next. */
const SLICE_MS = 0.3;
/** In a long line, news of a position alone is spread out to this rate. */
const POSITIONS_PER_SECOND = 2000;
/** But the nearer the front, the sooner. */
const GAP_MS_PER_PLACE = 10;

interface Waiter {
  buyer: Buyer;
  outlet: Outlet<PurchaseAccess>;
  told?: PurchaseAccess;
  toldEntry?: object;
  positionDueAtMs: number;
}

class AccessRoom implements Room<Waiter> {
  private readonly watch: SaleWatch;
  private door?: Door;
  private renewAtMs = 0;
  private hintTimer?: NodeJS.Timeout;

  constructor(
    catalog: Catalog,
    private readonly tokens: Tokens,
    saleId: string,
    private readonly waiters: ReadonlySet<Waiter>,
  ) {
    this.watch = catalog.watch(saleId, async (sale, nowMs) => {
      const door = sale ? await tokens.doorOf(sale, nowMs) : { ...CLOSED_DOOR, guests: this.door?.guests };
      return door.line ? this.walkLine(door) : this.callCrowd(door, nowMs);
    });
  }

  greet(waiter: Waiter): void {
    const line = this.door?.line;
    if (!line) this.tell(waiter);
    // They may have just joined through another node. If this read fails, the next walk finds them.
    line?.refresh().then(
      () => this.waiters.has(waiter) && this.tellIfNews(waiter, performance.now()),
      () => {},
    );
  }

  hint(): void {
    if (!this.door?.line) return;
    this.hintTimer ??= setTimeout(() => {
      this.hintTimer = undefined;
      this.watch.wake();
    }, HINT_MS);
  }

  close(): void {
    clearTimeout(this.hintTimer);
    this.watch.close();
  }

  private callCrowd(door: Door, nowMs: number): void {
    const renews = typeof door.key !== 'string' && nowMs >= this.renewAtMs;
    const isSame = door.key === this.door?.key && door.guests === this.door.guests && !this.door.line;
    this.door = door;
    if (isSame && !renews) return;
    if (renews) this.renewAtMs = nowMs + this.tokens.lifetimeMs / 2;
    const minter = typeof door.key === 'string' ? undefined : this.tokens.minter(door.key);
    const granted: PurchaseAccess = { state: 'GRANTED', token: BLANK, expiresAt: minter?.expiresAt ?? null };
    // In one go: serving the first buyers' purchases meanwhile would hold back the last ones' tokens.
    for (const waiter of this.waiters) {
      if (!minter || this.tokens.stateAt(door, waiter.buyer) !== 'GRANTED') this.tell(waiter);
      else if (renews || waiter.told?.state !== 'GRANTED') {
        waiter.told = granted;
        waiter.outlet.share(granted, minter.tokenFor(waiter.buyer.buyerId));
      }
    }
  }

  private tell(waiter: Waiter): void {
    const { door, tokens } = this;
    if (door && tokens.stateAt(door, waiter.buyer) !== waiter.told?.state)
      this.send(waiter, tokens.accessAt(door, waiter.buyer));
  }

  private async walkLine(door: Door): Promise<void> {
    this.door = door;
    let nowMs = performance.now();
    let [seen, sliceEndsAtMs] = [0, nowMs + SLICE_MS];
    for (const waiter of this.waiters) {
      this.tellIfNews(waiter, nowMs);
      if (++seen % 32 > 0) continue;
      nowMs = performance.now();
      if (nowMs < sliceEndsAtMs) continue;
      await nextTurn();
      sliceEndsAtMs = performance.now() + SLICE_MS;
    }
  }

  private tellIfNews(waiter: Waiter, nowMs: number): void {
    const door = this.door as Door;
    const { buyer, told } = waiter;
    const entry = door.line?.entryOf(buyer.buyerId);
    const state = this.tokens.stateAt(door, buyer);
    const hasChanged = entry !== waiter.toldEntry || state !== told?.state;
    if (!hasChanged && (state !== 'IN_LINE' || nowMs < waiter.positionDueAtMs)) return;

    const access = this.tokens.accessAt(door, buyer);
    const gapMs = Math.min(
      ((access.position ?? 1) - 1) * GAP_MS_PER_PLACE,
      (1000 * this.waiters.size) / POSITIONS_PER_SECOND,
    );
    waiter.positionDueAtMs = nowMs + gapMs * (0.5 + Math.random());
    waiter.toldEntry = entry;
    if (hasChanged || access.position !== told?.position || access.unitsLeft !== told?.unitsLeft)
      this.send(waiter, access);
  }

  private send(waiter: Waiter, access: PurchaseAccess): void {
    waiter.told = access;
    waiter.outlet.send(access);
  }
}

export class AccessFeed {
  private readonly hub: Hub<Waiter, AccessRoom>;

  constructor(catalog: Catalog, tokens: Tokens) {
    this.hub = new Hub((saleId, waiters) => new AccessRoom(catalog, tokens, saleId, waiters));
  }

  open(saleId: string, buyer: Buyer): Feed<PurchaseAccess> {
    return new Feed((outlet) =>
      this.hub.join(saleId, { buyer, outlet, told: undefined, positionDueAtMs: 0 }),
    );
  }

  /** Only speeds things up: a line is read again within a second anyway. */
  lineChanged(saleId: string): void {
    this.hub.room(saleId)?.hint();
  }

  /** By sale. */
  countOnline(): Map<string, number> {
    return this.hub.sizes();
  }
}
