import { warnSparingly } from '../platform/log.js';
import { defineScript, type Redis, type Script } from '../platform/redis.js';

/** How long a claim lasts. Postgres refuses a later commit, so the outcome is final by then. */
export const CLAIM_MS = 4000;

/** Free counts as Postgres had them at one version. Only a newer snapshot replaces it. */
export interface Snapshot {
  version: number;
  free: Record<string, number>;
}

export interface GateRequest {
  /** One owner has at most one claim in flight. */
  owner?: string;
  wants: { counter: string; units: number }[];
  /** A single-use ticket that must not have been spent. */
  ticket?: string;
  /** Spend the ticket and claim nothing. */
  spoil?: boolean;
}

/** Explained in lua/gate-claim.lua. */
export type Verdict = 'granted' | 'short' | 'wait' | 'spent' | 'spoiled';

export interface GateBatch {
  /** Names the gate. It is the key's hash tag, so one script never spans two cluster slots. */
  gateId: string;
  batchId: string;
}

export const gateKey = (gateId: string): string => `{${gateId}}:gate`;

/** Redis's "go ahead". It keeps the queue in front of Postgres no longer than the stock. */
export class Gate {
  private readonly claimScript: Script<string>;
  private readonly settleScript: Script<null>;

  constructor(
    redis: Redis,
    private readonly ticketLifetimeMs: number,
  ) {
    this.claimScript = defineScript(redis, 'gate-claim');
    this.settleScript = defineScript(redis, 'gate-settle');
  }

  async claim(
    { gateId, batchId }: GateBatch,
    snapshot: Snapshot,
    requests: GateRequest[],
  ): Promise<Verdict[]> {
    const packed = requests.map(({ owner, wants, ticket, spoil }) => [
      owner ?? '',
      wants.flatMap(({ counter, units }) => [counter, units]),
      ticket ?? '',
      spoil ? 1 : 0,
    ]);
    const reply = await this.claimScript(
      [gateKey(gateId), `{${gateId}}:spent`],
      [
        snapshot.version,
        JSON.stringify(snapshot.free),
        batchId,
        CLAIM_MS,
        this.ticketLifetimeMs,
        JSON.stringify(packed),
      ],
    );
    return JSON.parse(reply) as Verdict[];
  }

  /** Nobody waits for this: the next claim follows it on the connection, and a lost one only lets claims expire. */
  settle({ gateId, batchId }: GateBatch, snapshot: Snapshot): void {
    this.settleScript([gateKey(gateId)], [snapshot.version, JSON.stringify(snapshot.free), batchId]).catch(
      (error: unknown) => warnSparingly('Claims were left to expire', error),
    );
  }
}
