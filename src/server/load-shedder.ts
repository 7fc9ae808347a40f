import type { Pass, Viewer } from '../api/context.js';
import { Refusal } from '../api/refusal.js';
import type { Caller } from '../entrance/budgets.js';
import { type Entrance, type Priority, retryLaterMs } from '../entrance/entrance.js';
import type { Holders } from '../entrance/holders.js';
import { LeakyBucket } from '../entrance/leaky-bucket.js';
import type { Operation } from './operations.js';

/** A larger request may take long to parse and validate, whoever sends it. */
export const SMALL_REQUEST_BYTES = 4000;

/** What all heavy callers together get: once for established documents, and once for the rest. */
const POOL_MS_PER_SECOND = 150;
const POOL_BURST_MS = 500;
/** Ordinary callers' large requests may go further, so that heavy callers cannot keep them out. */
const POOL_RESERVE_MS = 1000;
const POOL_MAX_MS = 1200;

/** Cheap guesses. A buyer let in only to pay is still refused by the guard of every other field. */
const PAYS = /payOrder/;
const BUYS = /\b(?:purchase|requestChallenge|joinLine)\b/;

export const tooBusy = (): Refusal =>
  new Refusal('UNAVAILABLE', retryLaterMs(), 'Too busy, and nothing was done. Try again after retryAfterMs.');

const overBudget = (waitMs: number): Refusal =>
  new Refusal(
    'RATE_LIMITED',
    waitMs + retryLaterMs(),
    "This caller has used its share of the server's time, and nothing was done. Try again after retryAfterMs.",
  );

/** Charges one request, subscription or socket to its caller, and a heavy caller's to a pool as well. */
export class Meter implements Pass {
  mayOnlyPay = false;

  constructor(
    readonly caller: Caller,
    readonly pool: LeakyBucket,
  ) {}

  charge(ms: number): void {
    const nowMs = performance.now();
    this.caller.charge(ms, nowMs);
    if (this.caller.isHeavyAt(nowMs)) this.pool.add(ms, nowMs);
  }
}

/** Decides what work a node takes on, over HTTP and sockets alike. */
export class LoadShedder {
  private readonly routinePool = new LeakyBucket(POOL_MS_PER_SECOND, POOL_MAX_MS);
  private readonly unusualPool = new LeakyBucket(POOL_MS_PER_SECOND, POOL_MAX_MS);

  constructor(
    private readonly entrance: Entrance,
    private readonly holders: Holders,
  ) {}

  /** Routine work is what any crowd causes: established documents, sockets and sign-ins. */
  meterFor(caller: Caller, isRoutine = true): Meter {
    return new Meter(caller, isRoutine ? this.routinePool : this.unusualPool);
  }

  /** Refuses more work if the caller has had their share. `bytes` is the size of the request that asks for it. */
  checkBudget({ caller, pool }: Meter, bytes = 0): Refusal | undefined {
    const nowMs = performance.now();
    const waitMs = caller.waitMs(nowMs);
    if (waitMs > 0) return overBudget(waitMs);
    const isHeavy = caller.isHeavyAt(nowMs);
    if (!isHeavy && (bytes <= SMALL_REQUEST_BYTES || caller.id === undefined)) return undefined;
    const isRoutine = pool === this.routinePool;
    // A large office is heavy too, and may have all the time that is going spare.
    if (isRoutine && !this.entrance.isBusy) return undefined;
    // This holds even where the work costs more than was charged for it, as on a slow machine.
    if (!isRoutine && isHeavy && this.entrance.isBusy) return tooBusy();
    return pool.levelAt(nowMs) > (isHeavy ? POOL_BURST_MS : POOL_RESERVE_MS) ? tooBusy() : undefined;
  }

  /** For a query, a mutation or a new socket. `text` is the request, and `operation` what it runs, if that is known. */
  admit(viewer: Viewer, meter: Meter, text = '', operation?: Operation): Refusal | undefined {
    if (viewer.role === 'admin') return undefined;
    const refusal = this.checkBudget(meter, text.length);
    if (refusal) return refusal;
    const { entrance, holders } = this;
    const buyerId = viewer.role === 'buyer' ? viewer.buyerId : undefined;
    const isOpen = entrance.isOpenTo(buyerId);
    if (isOpen && entrance.hasRoomFor('heavy')) return undefined;

    // One account can come by a token or an order too, so neither lifts a heavy caller's priority.
    const isHeavy = meter.caller.isHeavyAt(performance.now());
    const hasRoomFor = (priority: Priority): boolean => entrance.hasRoomFor(isHeavy ? 'heavy' : priority);
    if (!buyerId) return isOpen && hasRoomFor('visitor') ? undefined : tooBusy();
    const source = operation?.source ?? text;
    if (isOpen && hasRoomFor(BUYS.test(source) ? 'purchase' : 'buyer')) return undefined;
    if (holders.has(buyerId) && hasRoomFor('holder')) return undefined;
    meter.mayOnlyPay = PAYS.test(source) && hasRoomFor('payer');
    return meter.mayOnlyPay ? undefined : tooBusy();
  }
}
