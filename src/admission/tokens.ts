import { Refusal } from '../api/refusal.js';
import { phaseOf, type SaleRecord } from '../catalog/records.js';
import type { Clock } from '../platform/clock.js';
import type { PurchaseAccess } from './access-types.js';
import { hasTag, type SaleKey, type SaleKeys, tagOf } from './sale-keys.js';

/** Where a sale stands for everyone: closed, with the reason, or open, with the key to sign tokens. */
export type Door = 'WAITING_FOR_START' | 'ENDED' | SaleKey;

/** A purchase token is its expiry and a MAC over that and the buyer, under the sale's own key. */
export class Tokens {
  constructor(
    private readonly keys: SaleKeys,
    private readonly clock: Clock,
    readonly lifetimeMs: number,
  ) {}

  async doorOf(sale: SaleRecord, nowMs = this.clock.nowMs()): Promise<Door> {
    if (nowMs >= sale.endsAtMs) return 'ENDED';
    return (await this.keys.keyOf(sale, nowMs)) ?? 'WAITING_FOR_START';
  }

  /** The key of a sale that is taking orders now. */
  async keyIfOpen(sale: SaleRecord): Promise<SaleKey | Refusal> {
    const nowMs = this.clock.nowMs();
    const phase = phaseOf(sale, nowMs);
    if (phase === 'SCHEDULED')
      return new Refusal('NOT_OPEN', sale.startsAtMs - nowMs, 'The sale has not started.');
    if (phase !== 'OPEN') return new Refusal('NOT_OPEN', undefined, `The sale is ${phase}.`);
    return (await this.keys.keyOf(sale, nowMs)) ?? new Refusal('NOT_OPEN');
  }

  accessAt(door: Door, buyerId: string): PurchaseAccess {
    if (typeof door === 'string') return { state: door, token: null, expiresAt: null };
    const expiresAt = this.clock.nowMs() + this.lifetimeMs;
    const expiry = expiresAt.toString(36);
    return {
      state: 'GRANTED',
      token: `${expiry}.${tagOf(door.derive('token', buyerId, expiry))}`,
      expiresAt,
    };
  }

  isValid(token: string, key: SaleKey, buyerId: string): boolean {
    const dot = token.indexOf('.');
    const expiry = token.slice(0, dot);
    return (
      Number.parseInt(expiry, 36) > this.clock.nowMs() &&
      hasTag(key.derive('token', buyerId, expiry), token.slice(dot + 1))
    );
  }
}
