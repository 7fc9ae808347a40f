import { hash } from 'node:crypto';
import type { Config } from '../../infra/config.js';
import type { Clock } from '../../infra/postgres/clock.js';
import type { LiveSettings } from '../../infra/postgres/live-settings.js';
import { log } from '../../infra/telemetry/log.js';

const TICK_MS = 20;
/** A purchase takes several turns of the event loop, so while load is being shed they are kept this short. */
const TARGET_DELAY_MS = 4;
/** Enough for full batches. Many more would live long enough to slow every garbage collection. */
const MIN_IN_FLIGHT = 256;
const CALM_AFTER_MS = 1000;
/** A node is busy from these shares of the delay at which it is overloaded. */
const BUSY_MEAN_SHARE = 0.02;
const BUSY_TURN_SHARE = 0.2;
const DELAY_WINDOW_MS = 500;

/** The share of visitors let in: `from` at `sinceMs`, moving evenly to `to` over `rampMs`. */
type Opening = { from: number; to: number; sinceMs: number; rampMs: number };

const WIDE_OPEN: Opening = { from: 100, to: 100, sinceMs: 0, rampMs: 0 };

const MIN_RETRY_MS = 1000;
const MAX_RETRY_MS = 3000;

/** Long enough, and spread enough, that those turned away do not come back as one wave. */
export const retryLaterMs = (): number =>
  MIN_RETRY_MS + Math.floor(Math.random() * (MAX_RETRY_MS - MIN_RETRY_MS));

/** From 0 to 1, and always the same for one buyer. */
const drawFor = (buyerId: string | undefined): number =>
  buyerId ? Number.parseInt(hash('sha1', buyerId).slice(0, 6), 16) / 0x1000000 : Math.random();

/**
 * Who is served first when a node is short. Each is let in until the load reaches this share of the node's limits.
 * Those above 1 are held only to the configured number in flight.
 */
const LOAD_LIMITS = { payer: 2, holder: 1.5, purchase: 1, buyer: 0.8, visitor: 0.5, heavy: 0.25 };
export type Priority = keyof typeof LOAD_LIMITS;

/** Decides, before anything is executed, whether this node takes on more work. */
export class Entrance {
  /** Visitors' requests being worked on. */
  inFlight = 0;
  turnedAway = 0;
  /** How late the last tick was. */
  loopDelayMs = 0;
  private tickedAtMs = performance.now();
  private readonly ticker = setInterval(() => this.tick(), TICK_MS).unref();
  /** Below the configured limit only while load is being shed. */
  private inFlightLimit: number;
  private overloadedAtMs = Number.NEGATIVE_INFINITY;
  /** Of recent ticks, with each counted for as long as it took. */
  private meanDelayMs = 0;
  private opening = WIDE_OPEN;

  constructor(
    private readonly settings: LiveSettings,
    private readonly clock: Clock,
    private readonly config: Config,
  ) {
    this.inFlightLimit = config.FLASHGATE_MAX_IN_FLIGHT;
    settings.follow(async () => {
      this.opening =
        ((await settings.db.deployment.findFirstOrThrow()).entrance as Opening | null) ?? WIDE_OPEN;
      if (this.opening.to < 100)
        log.warn(`The entrance is set by hand to let in ${this.opening.to}% of visitors.`);
    });
  }

  /** Whether requests have begun to wait for each other. */
  get isBusy(): boolean {
    const maxDelayMs = this.config.FLASHGATE_MAX_LOOP_DELAY_MS;
    // The mean knows nothing yet of the turn that is under way.
    return (
      this.meanDelayMs > BUSY_MEAN_SHARE * maxDelayMs ||
      performance.now() - this.tickedAtMs - TICK_MS > BUSY_TURN_SHARE * maxDelayMs
    );
  }

  get isOverloaded(): boolean {
    return this.isLoadedTo(1);
  }

  /** Whether it has been overloaded within the last second. */
  private get isShedding(): boolean {
    return this.inFlight >= this.inFlightLimit || this.tickedAtMs - this.overloadedAtMs <= CALM_AFTER_MS;
  }

  get openPercent(): number {
    const { from, to, sinceMs, rampMs } = this.opening;
    if (from === to || rampMs === 0) return to;
    return from + (to - from) * Math.min(Math.max((this.clock.nowMs() - sinceMs) / rampMs, 0), 1);
  }

  /** A partly open entrance lets in the same buyers each time, so that whoever is in can finish. */
  isOpenTo(buyerId: string | undefined): boolean {
    const percent = this.openPercent;
    return percent >= 100 || (percent > 0 && drawFor(buyerId) * 100 < percent);
  }

  hasRoomFor(priority: Priority): boolean {
    const share = LOAD_LIMITS[priority];
    if (share > 1) return this.inFlight < share * this.config.FLASHGATE_MAX_IN_FLIGHT;
    if (!this.isLoadedTo(share)) return true;
    if (this.isOverloaded) this.overloadedAtMs = this.tickedAtMs;
    return false;
  }

  /** On every node, within a second. */
  async set(percent: number, overSeconds: number): Promise<void> {
    const entrance: Opening = {
      from: this.openPercent,
      to: percent,
      sinceMs: this.clock.nowMs(),
      rampMs: overSeconds * 1000,
    };
    await this.settings.change((tx) => tx.deployment.updateMany({ data: { entrance } }));
  }

  stop(): void {
    clearInterval(this.ticker);
  }

  private isLoadedTo(share: number): boolean {
    const maxDelayMs = share * this.config.FLASHGATE_MAX_LOOP_DELAY_MS;
    // One long turn, such as a broadcast, is no overload. In the second, what comes past the limit is shed.
    return (
      this.inFlight >= share * this.inFlightLimit ||
      (this.loopDelayMs > maxDelayMs && performance.now() - this.tickedAtMs > maxDelayMs)
    );
  }

  private tick(): void {
    const nowMs = performance.now();
    this.loopDelayMs = Math.max(nowMs - this.tickedAtMs - TICK_MS, 0);
    this.tickedAtMs = nowMs;
    const weight = Math.min((this.loopDelayMs + TICK_MS) / DELAY_WINDOW_MS, 1);
    this.meanDelayMs += weight * (this.loopDelayMs - this.meanDelayMs);
    const most = this.config.FLASHGATE_MAX_IN_FLIGHT;
    // Refusing takes time too. What is let in gets the time that is left, and no more.
    const wanted =
      this.loopDelayMs > TARGET_DELAY_MS
        ? Math.max(this.inFlightLimit * 0.8, MIN_IN_FLIGHT)
        : this.inFlightLimit + 16;
    this.inFlightLimit = this.isShedding ? Math.min(wanted, most) : most;
  }
}
