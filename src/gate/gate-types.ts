/** Free counts as Postgres had them at one version. Only a newer snapshot replaces it. */
export interface Snapshot {
  version: number;
  free: Record<string, number>;
}

export interface GateRequest {
  /** One owner has at most one claim in flight. */
  owner?: string;
  wants: [counter: string, units: number][];
  /** A wrong answer claims nothing, and spends every challenge that the buyer was dealt before it. */
  answer?: Guess;
}

export interface Guess {
  buyerId: string;
  guess: number;
  isRight?: boolean;
}

export interface WrongAnswers {
  count: number;
  lastAtMs: number;
}

/** Explained in lua/gate-claim.lua. */
export type Verdict = 'granted' | 'short' | 'wait' | 'spent' | 'spoiled';
