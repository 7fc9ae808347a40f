import type { Pass } from '../../api/context.js';
import { Refusal } from '../../api/refusal.js';
import type { Caller } from './budgets.js';
import { type Entrance, retryLaterMs } from './entrance.js';
import { LeakyBucket } from './leaky-bucket.js';

/** An operation that is estimated to take longer needs a reservation. A short document can ask for a long reply. */
const SMALL_RUN_MS = 5;

/** The rate of each pool. There is one pool for established operations, and one for the rest. */
const POOL_MS_PER_SECOND = 150;
/** How full each part of a pool may be. */
const POOL_LIMITS_MS = { heavy: { idle: 500, busy: 0 }, large: { idle: 500, busy: 200 } };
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

/** Time that many callers share. It has two parts, so that heavy callers cannot block ordinary callers' large requests. */
export class Pool {
  readonly heavy = new LeakyBucket(POOL_MS_PER_SECOND, POOL_MAX_MS);
  readonly large = new LeakyBucket(POOL_MS_PER_SECOND, POOL_MAX_MS);
  /** For large operations that are running, and have yet to be charged. */
  reservedMs = 0;

  constructor(readonly isRoutine: boolean) {}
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
    private isLarge: boolean,
  ) {}

  /** Returns a refusal if the caller has used up their budget, or the pool that they use is full. */
  check(): Refusal | undefined {
    const { caller, pool, entrance } = this;
    const nowMs = performance.now();
    const waitMs = caller.waitMs(nowMs);
    if (waitMs > 0) return overBudget(waitMs);
    const part = this.partOfPool(nowMs);
    if (!part) return undefined;
    // A large office is also a heavy caller, so routine work is not limited while the node has spare time.
    if (pool.isRoutine && !entrance.isBusy) return undefined;
    // The event loop's delay is reliable even when work costs more than its estimate, as on a slow machine.
    const limitMs = POOL_LIMITS_MS[part][!pool.isRoutine && entrance.isBusy ? 'busy' : 'idle'];
    return pool[part].levelAt(nowMs) < limitMs ? undefined : tooBusy();
  }

  charge(ms: number): void {
    const nowMs = performance.now();
    this.caller.charge(ms, nowMs);
    const part = this.partOfPool(nowMs);
    if (part) this.pool[part].add(ms, nowMs);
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

  private partOfPool(nowMs: number): 'heavy' | 'large' | undefined {
    if (this.caller.isHeavyAt(nowMs)) return 'heavy';
    return this.isLarge && this.caller.id !== undefined ? 'large' : undefined;
  }
}
