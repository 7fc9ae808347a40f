import type { Pass } from '../../api/context.js';
import { Refusal } from '../../api/refusal.js';
import type { Caller } from './budgets.js';
import { type Entrance, retryLaterMs } from './entrance.js';
import { LeakyBucket } from './leaky-bucket.js';

/** An operation that is estimated to take longer needs a reservation. A short document can ask for a long reply. */
const SMALL_RUN_MS = 5;

/** The rate of each pool. There is one pool for established operations, and one for the rest. */
const POOL_MS_PER_SECOND = 150;
/** How full a pool may be. Ordinary callers' large requests get higher limits, so heavy callers cannot block them. */
const POOL_LIMITS_MS = { heavy: { usual: 500, rationed: 0 }, large: { usual: 1000, rationed: 200 } };
const POOL_MAX_MS = 2000;
const MAX_RESERVED_MS = 250;

export const tooBusy = (): Refusal =>
  new Refusal('UNAVAILABLE', retryLaterMs(), 'Too busy, and nothing was done. Try again after retryAfterMs.');

const overBudget = (waitMs: number): Refusal =>
  new Refusal(
    'RATE_LIMITED',
    waitMs + retryLaterMs(),
    "This caller has used its share of the server's time, and nothing was done. Try again after retryAfterMs.",
  );

/** The time that heavy callers share. */
export class Pool extends LeakyBucket {
  /** For large operations that are running, and have yet to be charged. */
  reservedMs = 0;

  constructor(readonly isRoutine: boolean) {
    super(POOL_MS_PER_SECOND, POOL_MAX_MS);
  }
}

/** Charges one request, subscription or socket to its caller, and a heavy caller's to a pool as well. */
export class Meter implements Pass {
  mayOnlyPay = false;
  /** Why `reserve` said no. */
  refusal?: Refusal;
  private reservedMs = 0;

  constructor(
    readonly caller: Caller,
    private readonly pool: Pool,
    private readonly entrance: Entrance,
    /** A large request draws on the pool, whoever sends it. */
    public isLarge: boolean,
  ) {}

  /** Returns a refusal if the caller has used up their budget, or the pool that they use is full. */
  check(): Refusal | undefined {
    const { caller, pool, entrance } = this;
    const nowMs = performance.now();
    const waitMs = caller.waitMs(nowMs);
    if (waitMs > 0) return overBudget(waitMs);
    const isHeavy = caller.isHeavyAt(nowMs);
    if (!this.drawsOnPool(isHeavy)) return undefined;
    // A large office is also a heavy caller, so routine work is not limited while the node has spare time.
    if (pool.isRoutine && !entrance.isBusy) return undefined;
    // The event loop's delay is reliable even when work costs more than its estimate, as on a slow machine.
    const isRationed = !pool.isRoutine && entrance.isBusy;
    const limitMs = POOL_LIMITS_MS[isHeavy ? 'heavy' : 'large'][isRationed ? 'rationed' : 'usual'];
    return pool.levelAt(nowMs) < limitMs ? undefined : tooBusy();
  }

  charge(ms: number): void {
    const nowMs = performance.now();
    this.caller.charge(ms, nowMs);
    if (this.drawsOnPool(this.caller.isHeavyAt(nowMs))) this.pool.add(ms, nowMs);
  }

  /** Prevents many callers with unused budgets from all starting a large operation at once. */
  reserve(ms: number): boolean {
    if (ms <= SMALL_RUN_MS || this.caller.id === undefined || this.reservedMs > 0) return true;
    this.isLarge = true;
    // A popular operation is established after its first attempts, and then needs no reservation.
    const hasRoom = !this.entrance.isBusy && this.pool.reservedMs < MAX_RESERVED_MS;
    this.refusal = hasRoom ? this.check() : tooBusy();
    if (this.refusal) return false;
    this.reservedMs = ms;
    this.pool.reservedMs += ms;
    return true;
  }

  /** Call once the operation has run. */
  release(): void {
    this.pool.reservedMs -= this.reservedMs;
    this.reservedMs = 0;
  }

  private drawsOnPool(isHeavy: boolean): boolean {
    return isHeavy || (this.isLarge && this.caller.id !== undefined);
  }
}
