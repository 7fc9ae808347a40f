import { setImmediate as nextTick } from 'node:timers/promises';
import type { Buyer } from '../../api/context.js';
import type { Sink } from '../../api/subscriptions/feed.js';
import { BLANK, Feed } from '../../api/subscriptions/feed.js';
import type { Room } from '../../api/subscriptions/hub.js';
import { Hub } from '../../api/subscriptions/hub.js';
import type { Catalog, SaleWatch } from '../catalog/index.js';
import type { PurchaseAccess } from './access-types.js';
import type { AccessSnapshot, Tokens } from './tokens.js';
import { NOT_STARTED } from './tokens.js';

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
  sink: Sink<PurchaseAccess>;
  told?: PurchaseAccess;
  toldEntry?: object;
  positionDueAtMs: number;
}

class AccessRoom implements Room<Waiter> {
  private readonly watch: SaleWatch;
  private snapshot?: AccessSnapshot;
  private renewAtMs = 0;
  private hintTimer?: NodeJS.Timeout;

  constructor(
    catalog: Catalog,
    private readonly tokens: Tokens,
    saleId: string,
    private readonly waiters: ReadonlySet<Waiter>,
  ) {
    this.watch = catalog.watch(saleId, async (sale, nowMs) => {
      const snapshot = sale
        ? await tokens.snapshotOf(sale, nowMs)
        : { ...NOT_STARTED, allowlist: this.snapshot?.allowlist };
      return snapshot.fairLine ? this.updateFairLine(snapshot) : this.updateFirstCome(snapshot, nowMs);
    });
  }

  onJoin(waiter: Waiter): void {
    const fairLine = this.snapshot?.fairLine;
    if (!fairLine) this.tell(waiter);
    // They may have just joined through another node. If this read fails, the next walk finds them.
    fairLine?.refresh().then(
      () => this.waiters.has(waiter) && this.sendIfChanged(waiter, performance.now()),
      () => {},
    );
  }

  hint(): void {
    if (!this.snapshot?.fairLine) return;
    this.hintTimer ??= setTimeout(() => {
      this.hintTimer = undefined;
      this.watch.wake();
    }, HINT_MS);
  }

  close(): void {
    clearTimeout(this.hintTimer);
    this.watch.close();
  }

  private updateFirstCome(snapshot: AccessSnapshot, nowMs: number): void {
    const renews = typeof snapshot.key !== 'string' && nowMs >= this.renewAtMs;
    const isSame =
      snapshot.key === this.snapshot?.key &&
      snapshot.allowlist === this.snapshot.allowlist &&
      !this.snapshot.fairLine;
    this.snapshot = snapshot;
    if (isSame && !renews) return;
    if (renews) this.renewAtMs = nowMs + this.tokens.lifetimeMs / 2;
    const minter = typeof snapshot.key === 'string' ? undefined : this.tokens.minter(snapshot.key);
    const granted: PurchaseAccess = { state: 'GRANTED', token: BLANK, expiresAt: minter?.expiresAt ?? null };
    // In one go: serving the first buyers' purchases meanwhile would hold back the last ones' tokens.
    for (const waiter of this.waiters) {
      if (!minter || this.tokens.stateAt(snapshot, waiter.buyer) !== 'GRANTED') this.tell(waiter);
      else if (renews || waiter.told?.state !== 'GRANTED') {
        waiter.told = granted;
        waiter.sink.share(granted, minter.tokenFor(waiter.buyer.buyerId));
      }
    }
  }

  private tell(waiter: Waiter): void {
    const { snapshot, tokens } = this;
    if (snapshot && tokens.stateAt(snapshot, waiter.buyer) !== waiter.told?.state)
      this.send(waiter, tokens.accessAt(snapshot, waiter.buyer));
  }

  private async updateFairLine(snapshot: AccessSnapshot): Promise<void> {
    this.snapshot = snapshot;
    let nowMs = performance.now();
    let [seen, sliceEndsAtMs] = [0, nowMs + SLICE_MS];
    for (const waiter of this.waiters) {
      this.sendIfChanged(waiter, nowMs);
      if (++seen % 32 > 0) continue;
      nowMs = performance.now();
      if (nowMs < sliceEndsAtMs) continue;
      await nextTick();
      sliceEndsAtMs = performance.now() + SLICE_MS;
    }
  }

  private sendIfChanged(waiter: Waiter, nowMs: number): void {
    const snapshot = this.snapshot as AccessSnapshot;
    const { buyer, told } = waiter;
    const entry = snapshot.fairLine?.entryOf(buyer.buyerId);
    const state = this.tokens.stateAt(snapshot, buyer);
    const hasChanged = entry !== waiter.toldEntry || state !== told?.state;
    if (!hasChanged && (state !== 'IN_LINE' || nowMs < waiter.positionDueAtMs)) return;

    const access = this.tokens.accessAt(snapshot, buyer);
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
    waiter.sink.send(access);
  }
}

export class AccessFeed {
  private readonly hub: Hub<Waiter, AccessRoom>;

  constructor(catalog: Catalog, tokens: Tokens) {
    this.hub = new Hub((saleId, waiters) => new AccessRoom(catalog, tokens, saleId, waiters));
  }

  open(saleId: string, buyer: Buyer): Feed<PurchaseAccess> {
    return new Feed((sink) => this.hub.join(saleId, { buyer, sink, told: undefined, positionDueAtMs: 0 }));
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
