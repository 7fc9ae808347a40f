// The plain data that is read from Postgres and cached in Redis and memory, and the values derived from it.

import type { SaleSettings } from './sale-settings.js';
import type { ChallengeKind } from './sale-types.js';

export interface Presale {
  claim?: string | null;
  values?: string[] | null;
}

export interface ProductRecord {
  id: string;
  name: string;
  description: string;
  imageUrl: string | null;
}

export interface Counts {
  stock: number;
  held: number;
  sold: number;
}

/** The counts of every item of one sale. The version tracks the free units, so a payment does not change it. */
export interface Stock {
  version: number;
  items: Record<string, Counts>;
}

/** The part of a sale that decides whether an order may be placed now. */
export interface SaleState {
  published: boolean;
  startsAtMs: number;
  endsAtMs: number;
  pausedAtMs: number | null;
  /** When a node last served buyers, at the time of this read. */
  servedAtMs: number;
  limitPerBuyer: number;
  admission: 'FIRST_COME' | 'FAIR_LINE';
  termsVersion: number;
  stock: Stock;
}

export interface ItemRecord {
  id: string;
  sku: string;
  label: string | null;
  price: number;
  product: ProductRecord;
}

export interface SaleRecord extends SaleState, SaleSettings {
  id: string;
  title: string;
  currency: string;
  checkout: 'HOLD_THEN_PAY' | 'PAY_FROM_WALLET';
  seedHash: string;
  isRehearsal: boolean;
  challenge: ChallengeKind;
  presale: Presale | null;
  presaleVersion: number;
  quizVersion: number;
  items: ItemRecord[];
}

export type Phase = 'DRAFT' | 'SCHEDULED' | 'OPEN' | 'PAUSED' | 'ENDED';

export function phaseOf(sale: SaleState, nowMs: number): Phase {
  if (!sale.published) return 'DRAFT';
  if (nowMs >= sale.endsAtMs) return 'ENDED';
  if (sale.pausedAtMs !== null) return 'PAUSED';
  return nowMs < sale.startsAtMs ? 'SCHEDULED' : 'OPEN';
}

/** A longer gap in the deployment's uptime is an outage. Holds and turns are extended by its length. */
export const OUTAGE_MS = 2000;

/** The start of an outage for which holds and turns have not been extended yet. The sale must be freshly read. */
export const outageStartMs = ({ servedAtMs }: SaleState, nowMs: number): number | undefined =>
  nowMs - servedAtMs > OUTAGE_MS ? servedAtMs : undefined;

/** A pause or an outage, during which the expiry clock of a sale was stopped. */
export interface Downtime {
  fromMs: number;
  toMs: number;
  /** The admin for a pause, and Flashgate for an outage. */
  actor: 'ADMIN' | 'SYSTEM';
}

/** The sale's next start or end. Infinity if both have passed. */
export function nextPhaseChangeMs(sale: SaleState, nowMs: number): number {
  return Math.min(...[sale.startsAtMs, sale.endsAtMs].filter((ms) => ms > nowMs));
}

export const freeUnits = ({ stock, held, sold }: Counts): number => stock - held - sold;

export function availabilityOf(counts: Counts, units: number): 'AVAILABLE' | 'ALL_HELD' | 'SOLD_OUT' {
  if (freeUnits(counts) >= units) return 'AVAILABLE';
  return freeUnits(counts) + counts.held >= units ? 'ALL_HELD' : 'SOLD_OUT';
}
