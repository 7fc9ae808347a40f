import type { Buyer } from '../../api/context.js';
import { Refusal } from '../../api/refusal.js';
import { phaseOf, type SaleRecord } from '../catalog/records.js';
import type { Clock } from '../../infra/postgres/clock.js';
import { andThen, type Soon } from '../../infra/maybe-promise.js';
import type { PurchaseAccess } from './access-types.js';
import type { FairLineAccess, FairLines } from './fair-line-port.js';
import type { GuestList, Presales } from './presales.js';
import { hasTag, type SaleKey, type SaleKeys, tagOf } from './sale-keys.js';

/** Where a sale stands for everyone. */
export interface Door {
  /** What signs its tokens, or why nothing does. */
  key: 'WAITING_FOR_START' | 'ENDED' | SaleKey;
  guests?: GuestList;
  /** Of a FAIR_LINE sale that has not ended. */
  line?: FairLineAccess;
  hidesCounts?: boolean;
  isRehearsal?: boolean;
}

export const CLOSED_DOOR: Door = { key: 'WAITING_FOR_START' };

/** A rehearsal's orders are deleted, so real buyers are kept out of it, as its buyers are kept out of real sales. */
const isEligible = (buyer: Buyer, guests?: GuestList, isRehearsal?: boolean): boolean =>
  isRehearsal !== !buyer.isRehearsing && (guests?.admits(buyer) ?? true);

/** A purchase token is its expiry and a MAC over that and the buyer, under the sale's own key. */
export class Tokens {
  constructor(
    private readonly keys: SaleKeys,
    private readonly presales: Presales,
    private readonly lines: FairLines,
    private readonly clock: Clock,
    readonly lifetimeMs: number,
  ) {}

  async doorOf(sale: SaleRecord, nowMs = this.clock.nowMs()): Promise<Door> {
    if (nowMs >= sale.endsAtMs) {
      this.lines.forget(sale.id);
      return { key: 'ENDED' };
    }
    const guests = await this.presales.guestListOf(sale);
    const line = sale.admission === 'FAIR_LINE' ? await this.lines.fresh(sale.id) : undefined;
    // The line was read just now, and so knows better than the cached sale whether it has started.
    const key = await this.keys.keyOf(sale, line?.isDrawn ? Number.POSITIVE_INFINITY : nowMs);
    return {
      key: key ?? CLOSED_DOOR.key,
      guests,
      line,
      hidesCounts: sale.hideCounts,
      isRehearsal: sale.isRehearsal,
    };
  }

  /** The key of a sale that is taking this buyer's orders now. */
  keyIfOpen(sale: SaleRecord, buyer: Buyer): Soon<SaleKey | Refusal> {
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
  challengeKey(sale: SaleRecord, buyer: Buyer): Soon<SaleKey | Refusal> {
    return sale.admission === 'FAIR_LINE' && this.clock.nowMs() < sale.endsAtMs
      ? this.ifEligible(sale, buyer, () => this.keys.lineKeyOf(sale))
      : this.keyIfOpen(sale, buyer);
  }

  async accessTo(sale: SaleRecord, buyer: Buyer): Promise<PurchaseAccess> {
    return this.accessAt(await this.doorOf(sale), buyer);
  }

  stateAt({ key, guests, line, isRehearsal }: Door, buyer: Buyer): PurchaseAccess['state'] {
    if (!isEligible(buyer, guests, isRehearsal)) return 'NOT_ELIGIBLE';
    if (line) return line.stateOf(buyer.buyerId, typeof key !== 'string');
    return typeof key === 'string' ? key : 'GRANTED';
  }

  accessAt(door: Door, buyer: Buyer): PurchaseAccess {
    const state = this.stateAt(door, buyer);
    const queued = door.line?.accessOf(
      buyer.buyerId,
      state,
      typeof door.key === 'string' ? undefined : door.key,
    );
    if (queued) return door.hidesCounts ? { ...queued, unitsLeft: null } : queued;
    if (state !== 'GRANTED') return { state, token: null, expiresAt: null };
    const { expiresAt, tokenFor } = this.minter(door.key as SaleKey);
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
    keyOf: () => Soon<SaleKey | Refusal>,
  ): Soon<SaleKey | Refusal> {
    return andThen(this.presales.guestListOf(sale), (guests) =>
      isEligible(buyer, guests, sale.isRehearsal) ? keyOf() : new Refusal('NOT_ELIGIBLE'),
    );
  }
}
