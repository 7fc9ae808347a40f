import { setImmediate as nextTick } from 'node:timers/promises';
import type { Buyer, Context } from '../../api/context.js';
import type { Sink } from '../../api/subscriptions/feed.js';
import { Feed, PLACEHOLDER } from '../../api/subscriptions/feed.js';
import type { Room } from '../../api/subscriptions/hub.js';
import { Hub } from '../../api/subscriptions/hub.js';
import type { Catalog, SaleRecord, SaleWatch } from '../catalog/index.js';
import type { PurchaseAccess } from './access-types.js';
import { needsChallengeWithToken, type TokenChallenges } from './challenge-port.js';
import type { SaleKey } from './sale-keys.js';
import type { AccessSnapshot, Tokens } from './tokens.js';
import { NOT_STARTED } from './tokens.js';

/** Hints that a fair line has changed are collected for this long, and then handled together. */
const HINT_MS = 50;
/** Updating a fair line's subscribers yields to the event loop this often, so that purchases can run. */
const SLICE_MS = 0.3;
/** In a long fair line, updates that change only a position are limited to this rate. */
const POSITIONS_PER_SECOND = 2000;
/** Buyers near the front get updates sooner: the gap grows by about this much for each place ahead. */
const GAP_MS_PER_PLACE = 10;

/** A subscriber's wish for a challenge with their first token. */
interface ChallengeRequest {
  context: Context;
  /** Whether the rate limit has allowed it already. */
  isCounted: boolean;
}

interface Subscriber {
  buyer: Buyer;
  sink: Sink<PurchaseAccess>;
  challengeRequest?: ChallengeRequest;
  /** Whether `lastSent` has yet to go out, because its challenge is being made. */
  isTokenHeld: boolean;
  lastSent?: PurchaseAccess;
  lastSentEntry?: object;
  positionDueAtMs: number;
}

class AccessRoom implements Room<Subscriber> {
  private readonly watch: SaleWatch;
  private snapshot?: AccessSnapshot;
  /** The sale of `snapshot`, if its tokens come with challenges. */
  private challengeSale?: SaleRecord;
  private renewAtMs = 0;
  private hintTimer?: NodeJS.Timeout;

  constructor(
    catalog: Catalog,
    private readonly tokens: Tokens,
    private readonly challenges: TokenChallenges,
    saleId: string,
    private readonly subscribers: ReadonlySet<Subscriber>,
  ) {
    this.watch = catalog.watch(saleId, async (sale, nowMs) => {
      const snapshot = sale
        ? await tokens.snapshotOf(sale, nowMs)
        : { ...NOT_STARTED, allowlist: this.snapshot?.allowlist };
      this.challengeSale = sale && needsChallengeWithToken(sale) ? sale : undefined;
      return snapshot.fairLine ? this.updateFairLine(snapshot) : this.updateFirstCome(snapshot, nowMs);
    });
  }

  onJoin(subscriber: Subscriber): void {
    const fairLine = this.snapshot?.fairLine;
    if (!fairLine) this.sendIfStateChanged(subscriber);
    // The buyer may have just joined through another node. If this read fails, the next update covers them.
    fairLine?.refresh(subscriber.buyer.buyerId).then(
      () => this.subscribers.has(subscriber) && this.sendIfChanged(subscriber, performance.now()),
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
    const isStart = this.snapshot?.key === NOT_STARTED.key;
    this.snapshot = snapshot;
    if (isSame && !renews) return;
    if (renews) this.renewAtMs = nowMs + this.tokens.lifetimeMs / 2;
    const minter = typeof snapshot.key === 'string' ? undefined : this.tokens.minter(snapshot.key);
    const granted: PurchaseAccess = {
      state: 'GRANTED',
      token: PLACEHOLDER,
      expiresAt: minter?.expiresAt ?? null,
    };
    const challenged = new Set<string>();
    // This loop does not yield. If it did, the first buyers' purchases would delay the last buyers' tokens.
    for (const subscriber of this.subscribers) {
      const { buyer, lastSent, isTokenHeld, challengeRequest } = subscriber;
      if (!minter || this.tokens.stateAt(snapshot, buyer) !== 'GRANTED') this.sendIfStateChanged(subscriber);
      else if (lastSent?.state !== 'GRANTED' && challengeRequest && this.challengeSale) {
        // A call that was counted ahead is good once. Otherwise a buyer could save up one for each subscription.
        const isFirst = isStart && challengeRequest.isCounted && !challenged.has(buyer.buyerId);
        challenged.add(buyer.buyerId);
        const challenge = isFirst
          ? this.challenges.issueAtStart(
              this.challengeSale,
              snapshot.key as SaleKey,
              challengeRequest.context,
            )
          : undefined;
        const token = minter.tokenFor(buyer.buyerId);
        this.send(subscriber, { state: 'GRANTED', token, expiresAt: minter.expiresAt, challenge }, isFirst);
      } else if (lastSent?.state !== 'GRANTED' || (renews && !isTokenHeld)) {
        subscriber.lastSent = granted;
        subscriber.sink.share(granted, minter.tokenFor(buyer.buyerId));
      }
    }
  }

  private sendIfStateChanged(subscriber: Subscriber): void {
    const { snapshot, tokens } = this;
    if (snapshot && tokens.stateAt(snapshot, subscriber.buyer) !== subscriber.lastSent?.state)
      this.send(subscriber, tokens.accessAt(snapshot, subscriber.buyer));
  }

  private async updateFairLine(snapshot: AccessSnapshot): Promise<void> {
    this.snapshot = snapshot;
    let nowMs = performance.now();
    let [seen, sliceEndsAtMs] = [0, nowMs + SLICE_MS];
    for (const subscriber of this.subscribers) {
      this.sendIfChanged(subscriber, nowMs);
      if (++seen % 32 > 0) continue;
      nowMs = performance.now();
      if (nowMs < sliceEndsAtMs) continue;
      await nextTick();
      sliceEndsAtMs = performance.now() + SLICE_MS;
    }
  }

  private sendIfChanged(subscriber: Subscriber, nowMs: number): void {
    const snapshot = this.snapshot as AccessSnapshot;
    const { buyer, lastSent } = subscriber;
    if (snapshot.fairLine?.knows(buyer.buyerId) === false) return void this.onJoin(subscriber);
    const entry = snapshot.fairLine?.entryOf(buyer.buyerId);
    const state = this.tokens.stateAt(snapshot, buyer);
    const hasChanged = entry !== subscriber.lastSentEntry || state !== lastSent?.state;
    if (!hasChanged && (state !== 'IN_LINE' || nowMs < subscriber.positionDueAtMs)) return;

    const access = this.tokens.accessAt(snapshot, buyer);
    const gapMs = Math.min(
      ((access.position ?? 1) - 1) * GAP_MS_PER_PLACE,
      (1000 * this.subscribers.size) / POSITIONS_PER_SECOND,
    );
    subscriber.positionDueAtMs = nowMs + gapMs * (0.5 + Math.random());
    subscriber.lastSentEntry = entry;
    if (hasChanged || access.position !== lastSent?.position || access.unitsLeft !== lastSent?.unitsLeft)
      this.send(subscriber, access);
  }

  /** A subscriber's first token waits for its challenge, unless it has one already. */
  private send(subscriber: Subscriber, access: PurchaseAccess, isCounted = false): void {
    const { challengeRequest: request, sink } = subscriber;
    const sale = this.challengeSale;
    // Without the challenge, whose picture would otherwise stay in memory.
    const sent = access.challenge ? { state: access.state, token: null, expiresAt: null } : access;
    subscriber.lastSent = sent;
    if (access.token) subscriber.challengeRequest = undefined;
    if (!access.token || access.challenge || !request || !sale) return void sink.send(access);
    subscriber.isTokenHeld = true;
    void this.challenges.issue(sale, request.context, isCounted).then((challenge) => {
      subscriber.isTokenHeld = false;
      // Meanwhile the subscription may have ended, or a newer state may have been sent.
      if (this.subscribers.has(subscriber) && subscriber.lastSent === sent)
        sink.send({ ...access, challenge });
    });
  }
}

export class AccessFeed {
  private readonly hub: Hub<Subscriber, AccessRoom>;

  constructor(
    catalog: Catalog,
    tokens: Tokens,
    private readonly challenges: TokenChallenges,
  ) {
    this.hub = new Hub(
      (saleId, subscribers) => new AccessRoom(catalog, tokens, challenges, saleId, subscribers),
    );
  }

  open(sale: SaleRecord, context: Context, wantsChallenge: boolean): Feed<PurchaseAccess> {
    const challengeRequest = wantsChallenge ? { context, isCounted: false } : undefined;
    if (challengeRequest && needsChallengeWithToken(sale))
      void this.challenges
        .countAhead(sale, context)
        .then((isCounted) => (challengeRequest.isCounted = isCounted));
    const { buyer } = context;
    // The feed lives as long as the subscription, and must not keep this copy of the sale.
    const saleId = sale.id;
    return new Feed((sink) =>
      this.hub.join(saleId, {
        buyer,
        sink,
        challengeRequest,
        isTokenHeld: false,
        lastSent: undefined,
        positionDueAtMs: 0,
      }),
    );
  }

  /** Only a hint: each fair line is read again within a second anyway. */
  fairLineChanged(saleId: string): void {
    this.hub.room(saleId)?.hint();
  }

  /** By sale. */
  countOnline(): Map<string, number> {
    return this.hub.sizes();
  }
}
