import type { Buyer } from '../../api/context.js';
import { Refusal } from '../../api/refusal.js';
import { andThen, type MaybePromise } from '../../infra/maybe-promise.js';
import type { Clock } from '../../infra/postgres/clock.js';
import { phaseOf, type SaleRecord } from '../catalog/index.js';
import type { PurchaseAccess } from './access-types.js';
import type { FairLineAccess, FairLines } from './fair-line-port.js';
import type { Allowlist, Presales } from './presales.js';
import { hasTag, type SaleKey, type SaleKeys, tagOf } from './sale-keys.js';

/** Where a sale stands for everyone. */
export interface AccessSnapshot {
  /** What signs its tokens, or why nothing does. */
  key: 'WAITING_FOR_START' | 'ENDED' | SaleKey;
  allowlist?: Allowlist;
  /** Of a FAIR_LINE sale that has not ended. */
  fairLine?: FairLineAccess;
  hidesCounts?: boolean;
  isRehearsal?: boolean;
}

export const NOT_STARTED: AccessSnapshot = { key: 'WAITING_FOR_START' };

/** A rehearsal's orders are deleted, so real buyers are kept out of it, as its buyers are kept out of real sales. */
const isEligible = (buyer: Buyer, allowlist?: Allowlist, isRehearsal?: boolean): boolean =>
  isRehearsal !== !buyer.isRehearsing && (allowlist?.admits(buyer) ?? true);

/** A purchase token is its expiry and a MAC over that and the buyer, under the sale's own key. */
export class Tokens {
  constructor(
    private readonly keys: SaleKeys,
    private readonly presales: Presales,
    private readonly lines: FairLines,
    private readonly clock: Clock,
    readonly lifetimeMs: number,
  ) {}

  /** The snapshot's fair line knows `buyerId`. */
  async snapshotOf(
    sale: SaleRecord,
    nowMs = this.clock.nowMs(),
    buyerId: string | null = null,
  ): Promise<AccessSnapshot> {
    if (nowMs >= sale.endsAtMs) {
      this.lines.forget(sale.id);
      return { key: 'ENDED' };
    }
    const allowlist = await this.presales.allowlistOf(sale);
    const fairLine = sale.admission === 'FAIR_LINE' ? await this.lines.fresh(sale.id, buyerId) : undefined;
    // The line was read just now, and so knows better than the cached sale whether it has started.
    const key = await this.keys.keyOf(sale, fairLine?.isDrawn ? Number.POSITIVE_INFINITY : nowMs);
    return {
      key: key ?? NOT_STARTED.key,
      allowlist,
      fairLine,
      hidesCounts: sale.hideCounts,
      isRehearsal: sale.isRehearsal,
    };
  }

  /** The key of a sale that is taking this buyer's orders now. */
  keyIfOpen(sale: SaleRecord, buyer: Buyer): MaybePromise<SaleKey | Refusal> {
    const nowMs = this.clock.nowMs();
    const phase = phaseOf(sale, nowMs);
    if (phase === 'SCHEDULED')
      return new Refusal('NOT_OPEN', sale.startsAtMs - nowMs, 'The sale has not started.');
    if (phase !== 'OPEN') return new Refusal('NOT_OPEN', undefined, `The sale is ${phase}.`);
    return this.ifEligible(sale, buyer, () =>
      andThen(this.keys.keyOf(sale, nowMs), (key) => key ?? new Refusal('NOT_OPEN')),
    );
  }

  /** What signs this buyer's challenges, if they may have one now. A line can be joined at any time before the end. */
  challengeKey(sale: SaleRecord, buyer: Buyer): MaybePromise<SaleKey | Refusal> {
    return sale.admission === 'FAIR_LINE' && this.clock.nowMs() < sale.endsAtMs
      ? this.ifEligible(sale, buyer, () => this.keys.fairLineKeyOf(sale))
      : this.keyIfOpen(sale, buyer);
  }

  async accessTo(sale: SaleRecord, buyer: Buyer): Promise<PurchaseAccess> {
    return this.accessAt(await this.snapshotOf(sale, this.clock.nowMs(), buyer.buyerId), buyer);
  }

  stateAt({ key, allowlist, fairLine, isRehearsal }: AccessSnapshot, buyer: Buyer): PurchaseAccess['state'] {
    if (!isEligible(buyer, allowlist, isRehearsal)) return 'NOT_ELIGIBLE';
    if (fairLine) return fairLine.stateOf(buyer.buyerId, typeof key !== 'string');
    return typeof key === 'string' ? key : 'GRANTED';
  }

  accessAt(snapshot: AccessSnapshot, buyer: Buyer): PurchaseAccess {
    const state = this.stateAt(snapshot, buyer);
    const queued = snapshot.fairLine?.accessOf(
      buyer.buyerId,
      state,
      typeof snapshot.key === 'string' ? undefined : snapshot.key,
    );
    if (queued) return snapshot.hidesCounts ? { ...queued, unitsLeft: null } : queued;
    if (state !== 'GRANTED') return { state, token: null, expiresAt: null };
    const { expiresAt, tokenFor } = this.minter(snapshot.key as SaleKey);
    return { state, token: tokenFor(buyer.buyerId), expiresAt };
  }

  /** Makes tokens that all expire together. */
  minter(key: SaleKey): { expiresAt: number; tokenFor(buyerId: string): string } {
    const expiresAt = this.clock.nowMs() + this.lifetimeMs;
    const expiry = expiresAt.toString(36);
    return { expiresAt, tokenFor: (buyerId) => `${expiry}.${tagOf(key.derive('token', buyerId, expiry))}` };
  }

  isValid(token: string, key: SaleKey, buyerId: string): boolean {
    const dot = token.indexOf('.');
    const expiry = token.slice(0, dot);
    return (
      Number.parseInt(expiry, 36) > this.clock.nowMs() &&
      hasTag(key.derive('token', buyerId, expiry), token.slice(dot + 1))
    );
  }

  private ifEligible(
    sale: SaleRecord,
    buyer: Buyer,
    keyOf: () => MaybePromise<SaleKey | Refusal>,
  ): MaybePromise<SaleKey | Refusal> {
    return andThen(this.presales.allowlistOf(sale), (allowlist) =>
      isEligible(buyer, allowlist, sale.isRehearsal) ? keyOf() : new Refusal('NOT_ELIGIBLE'),
    );
  }
}
