// Plain data, as it travels from Postgres through Redis into memory, and what follows from it.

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

/** The counts of every item of one sale, as they stood at one version. */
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
  /** When any node last served buyers, as of this reading. */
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

export interface SaleRecord extends SaleState {
  id: string;
  title: string;
  hideCounts: boolean;
  currency: string;
  checkout: 'HOLD_THEN_PAY' | 'PAY_FROM_WALLET';
  holdSeconds: number;
  maxAbandonedHolds: number;
  turnSeconds: number;
  turnsPerSecond: number | null;
  seedHash: string;
  isRehearsal: boolean;
  challenge: ChallengeKind;
  allowProofOfWork: boolean;
  presale: Presale | null;
  presaleVersion: number;
  minAnswerMs: number;
  answerSpreadMs: number;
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

/** A longer gap in the deployment's uptime is an outage, and is given back to holds and turns. */
export const OUTAGE_MS = 2000;

/** The start of an outage whose time has not been given back yet. `sale` must have been read just now. */
export const outageStartMs = ({ servedAtMs }: SaleState, nowMs: number): number | undefined =>
  nowMs - servedAtMs > OUTAGE_MS ? servedAtMs : undefined;

/** Holds and turns run out by this clock. It stands still during a pause, and while no node is known to serve. */
export const expiryClockMs = ({ pausedAtMs, servedAtMs }: SaleState): number =>
  Math.min(pausedAtMs ?? servedAtMs, servedAtMs);

/** Time in which the holds and turns of a sale stood still. */
export interface Standstill {
  fromMs: number;
  toMs: number;
  /** The admin for a pause, and Flashgate for an outage. */
  actor: 'ADMIN' | 'SYSTEM';
}

/** When time alone next changes the sale. */
export function nextPhaseChangeMs(sale: SaleState, nowMs: number): number {
  return Math.min(...[sale.startsAtMs, sale.endsAtMs].filter((ms) => ms > nowMs));
}

export const freeUnits = ({ stock, held, sold }: Counts): number => stock - held - sold;

export function availabilityOf(counts: Counts, units: number): 'AVAILABLE' | 'ALL_HELD' | 'SOLD_OUT' {
  if (freeUnits(counts) >= units) return 'AVAILABLE';
  return freeUnits(counts) + counts.held >= units ? 'ALL_HELD' : 'SOLD_OUT';
}
