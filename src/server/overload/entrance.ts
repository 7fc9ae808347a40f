import { hash } from 'node:crypto';
import type { Config } from '../../infra/config.js';
import type { Clock } from '../../infra/postgres/clock.js';
import type { LiveSettings } from '../../infra/postgres/live-settings.js';
import { log } from '../../infra/telemetry/log.js';

const SAMPLE_MS = 20;
/** A purchase takes several ticks of the event loop, so while load is being shed the loop's delay is kept this low. */
const TARGET_DELAY_MS = 4;
/** Enough for full batches. Many more would live long enough to slow every garbage collection. */
const MIN_IN_FLIGHT = 256;
/** Above this, only purchases and the callers of higher priority are let in. */
const FULL_LOAD_IN_FLIGHT = 1500;
/** Half of the time that a purchase has. */
const SLOW_REQUEST_MS = 2000;
const CALM_AFTER_MS = 1000;
/** A node is busy when its mean delay, or that of the current tick, exceeds this share of the overload limit. */
const BUSY_MEAN_SHARE = 0.02;
const BUSY_TICK_SHARE = 0.2;
const DELAY_WINDOW_MS = 500;

/** The share of visitors let in: `from` at `sinceMs`, moving evenly to `to` over `rampMs`. */
type Opening = { from: number; to: number; sinceMs: number; rampMs: number };

const FULLY_OPEN: Opening = { from: 100, to: 100, sinceMs: 0, rampMs: 0 };

const MIN_RETRY_MS = 1000;
const MAX_RETRY_MS = 3000;

/** A long wait with random jitter, so that refused callers do not all retry at once. */
export const retryLaterMs = (): number =>
  MIN_RETRY_MS + Math.floor(Math.random() * (MAX_RETRY_MS - MIN_RETRY_MS));

/** From 0 to 1, and always the same for one buyer. */
const admissionRankOf = (buyerId: string | undefined): number =>
  buyerId ? Number.parseInt(hash('sha1', buyerId).slice(0, 6), 16) / 0x1000000 : Math.random();

/**
 * The priorities for load shedding. Callers of each priority are admitted until the load reaches this share of the
 * node's limits. Above 1, only the configured limit on requests in flight applies.
 */
const LOAD_LIMITS = { payer: 2, holder: 1.5, purchase: 1, buyer: 0.8, visitor: 0.5, heavy: 0.25 };
export type Priority = keyof typeof LOAD_LIMITS;

/** Decides, before anything is executed, whether this node takes on more work. */
export class Entrance {
  /** Visitors' requests that are in progress. */
  inFlight = 0;
  turnedAway = 0;
  /** The latest sample of the event loop's delay. */
  loopDelayMs = 0;
  private sampledAtMs = performance.now();
  private readonly sampler = setInterval(() => this.sampleDelay(), SAMPLE_MS).unref();
  /** Below `fullLoad` only while load is being shed. */
  private inFlightLimit: number;
  private readonly fullLoad: number;
  private slowAtMs = Number.NEGATIVE_INFINITY;
  private overloadedAtMs = Number.NEGATIVE_INFINITY;
  /** A moving average of the delay, with each sample weighted by how long it took. */
  private meanDelayMs = 0;
  private opening = FULLY_OPEN;

  constructor(
    private readonly settings: LiveSettings,
    private readonly clock: Clock,
    private readonly config: Config,
  ) {
    this.fullLoad = Math.min(config.FLASHGATE_MAX_IN_FLIGHT, FULL_LOAD_IN_FLIGHT);
    this.inFlightLimit = this.fullLoad;
    settings.follow(async () => {
      this.opening =
        ((await settings.db.deployment.findFirstOrThrow()).entrance as Opening | null) ?? FULLY_OPEN;
      if (this.opening.to < 100)
        log.warn(`The entrance is set by hand to let in ${this.opening.to}% of visitors.`);
    });
  }

  /** Whether requests have begun to wait for each other. */
  get isBusy(): boolean {
    const maxDelayMs = this.config.FLASHGATE_MAX_LOOP_DELAY_MS;
    // The mean does not yet include the current tick.
    return (
      this.meanDelayMs > BUSY_MEAN_SHARE * maxDelayMs ||
      performance.now() - this.sampledAtMs - SAMPLE_MS > BUSY_TICK_SHARE * maxDelayMs
    );
  }

  get isOverloaded(): boolean {
    return this.isLoadedTo(1);
  }

  /** Whether it has been overloaded within the last second. */
  private get isShedding(): boolean {
    return this.inFlight >= this.inFlightLimit || this.sampledAtMs - this.overloadedAtMs <= CALM_AFTER_MS;
  }

  get openPercent(): number {
    const { from, to, sinceMs, rampMs } = this.opening;
    if (from === to || rampMs === 0) return to;
    return from + (to - from) * Math.min(Math.max((this.clock.nowMs() - sinceMs) / rampMs, 0), 1);
  }

  /** A partly open entrance lets in the same buyers each time, so that whoever is in can finish. */
  isOpenTo(buyerId: string | undefined): boolean {
    const percent = this.openPercent;
    return percent >= 100 || (percent > 0 && admissionRankOf(buyerId) * 100 < percent);
  }

  hasRoomFor(priority: Priority): boolean {
    const share = LOAD_LIMITS[priority];
    // Refusing a purchase costs nearly as much as serving it, and its buyer comes back. So purchases queue while that is quick.
    const mayQueue = priority === 'purchase' && this.sampledAtMs - this.slowAtMs > CALM_AFTER_MS;
    if (share > 1 || mayQueue) return this.inFlight < share * this.config.FLASHGATE_MAX_IN_FLIGHT;
    if (!this.isLoadedTo(share)) return true;
    if (this.isOverloaded) this.overloadedAtMs = this.sampledAtMs;
    return false;
  }

  /** Counts a request as in flight. Pass the result to `leave`. */
  enter(): number {
    this.inFlight++;
    return this.sampledAtMs;
  }

  leave(enteredAtMs: number): void {
    this.inFlight--;
    if (this.sampledAtMs - enteredAtMs > SLOW_REQUEST_MS) this.slowAtMs = this.sampledAtMs;
  }

  /** Takes effect on every node within a second. */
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
    clearInterval(this.sampler);
  }

  private isLoadedTo(share: number): boolean {
    const maxDelayMs = share * this.config.FLASHGATE_MAX_LOOP_DELAY_MS;
    // One long tick, such as a broadcast, is not overload. In a second long tick, requests after the limit are shed.
    return (
      this.inFlight >= share * this.inFlightLimit ||
      (this.loopDelayMs > maxDelayMs && performance.now() - this.sampledAtMs > maxDelayMs)
    );
  }

  private sampleDelay(): void {
    const nowMs = performance.now();
    this.loopDelayMs = Math.max(nowMs - this.sampledAtMs - SAMPLE_MS, 0);
    this.sampledAtMs = nowMs;
    const weight = Math.min((this.loopDelayMs + SAMPLE_MS) / DELAY_WINDOW_MS, 1);
    this.meanDelayMs += weight * (this.loopDelayMs - this.meanDelayMs);
    // Refusing also takes time, so admitted requests are limited to the time that is left.
    const wanted =
      this.loopDelayMs > TARGET_DELAY_MS
        ? Math.max(this.inFlightLimit * 0.8, MIN_IN_FLIGHT)
        : this.inFlightLimit + 16;
    this.inFlightLimit = this.isShedding ? Math.min(wanted, this.fullLoad) : this.fullLoad;
  }
}
