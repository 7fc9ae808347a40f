import type { Stores } from '../stores.js';
import { pseudonymOf } from './pseudonym.js';
import { defineScript, type Script, scanKeys } from './redis.js';

/** How long a claim lasts. Postgres refuses a later commit, so the outcome is final by then. */
export const CLAIM_MS = 4000;

/** How long the report of a finished batch waits to be sent with the next claim. The batch's replies go out meanwhile. */
const SETTLE_MS = 1;

/** Free counts as Postgres had them at one version. Only a newer snapshot replaces it. */
export interface Snapshot {
  version: number;
  free: Record<string, number>;
}

/** Any real snapshot replaces it. */
const NO_SNAPSHOT: Snapshot = { version: -1, free: {} };

const newerOf = (a: Snapshot, b = a): Snapshot => (b.version > a.version ? b : a);

export interface GateRequest {
  /** One owner has at most one claim in flight. */
  owner?: string;
  wants: [counter: string, units: number][];
}

/** Explained in lua/gate-claim.lua. */
export type Verdict = 'granted' | 'short' | 'wait';

export type Repair = [found: 'right' | 'missing' | 'behind' | 'wrong', version: number];

export interface GateBatch {
  /** Names the gate. It is the key's hash tag, so one script never spans two cluster slots. */
  gateId: string;
  batchId: string;
}

export const gateKey = (gateId: string): string => `{${gateId}}:gate`;

const claimField = (batchId: string): string => `claim:${batchId}`;

/** The fallback without Redis. It keeps no claims: a process runs one batch per sale, and Postgres refuses any excess. */
const claimLocally = ({ free }: Snapshot, { wants }: GateRequest): Verdict =>
  wants.every(([counter, units]) => units <= (free[counter] ?? 0)) ? 'granted' : 'short';

/** Reserves units in Redis before Postgres decides. So no more requests wait for Postgres than there is stock. */
export class Gate {
  private readonly claimScript: Script<string>;
  private readonly repairScript: Script<Repair>;
  /** For each gate, the finished batches that are not yet reported to Redis, and the counts after them. */
  private readonly finished = new Map<string, { batchIds: string[]; snapshot: Snapshot }>();
  private settleTimer?: NodeJS.Timeout;

  constructor(private readonly stores: Pick<Stores, 'redis' | 'redisBreaker'>) {
    this.claimScript = defineScript(stores.redis, 'gate-claim');
    this.repairScript = defineScript(stores.redis, 'gate-repair');
  }

  claim({ gateId, batchId }: GateBatch, known: Snapshot, requests: GateRequest[]): Promise<Verdict[]> {
    const finished = this.finished.get(gateId);
    this.finished.delete(gateId);
    const snapshot = newerOf(known, finished?.snapshot);
    const packed = JSON.stringify(
      requests.map(({ owner, wants }) => [owner ? pseudonymOf(owner) : '', wants]),
    );
    const args = [
      claimField(batchId),
      snapshot.version,
      JSON.stringify(snapshot.free),
      CLAIM_MS,
      packed,
      ...(finished?.batchIds ?? []).map(claimField),
    ];
    return this.stores.redisBreaker.call(
      gateId,
      async () => JSON.parse(await this.claimScript([gateKey(gateId)], args)) as Verdict[],
      () => requests.map((request) => claimLocally(snapshot, request)),
    );
  }

  /** `seenVersion` is what the gate had before `truth` was read. */
  repair(gateId: string, truth: Snapshot, seenVersion = -1): Promise<Repair> {
    return this.repairScript(
      [gateKey(gateId)],
      [truth.version, JSON.stringify(truth.free), seenVersion, 2 * CLAIM_MS],
    );
  }

  /** Deletes every gate whose id starts with `idPrefix`. The next claim makes it again. */
  async discard(idPrefix: string): Promise<void> {
    const { redis } = this.stores;
    const keyPrefix = redis.options.keyPrefix ?? '';
    for await (const keys of scanKeys(redis, keyPrefix + gateKey(`${idPrefix}*`)))
      await Promise.all(keys.map((key) => redis.del(key.slice(keyPrefix.length))));
  }

  /** Reports a finished batch, with the next claim if there is one. If the report is lost, the batch's claims expire. */
  settle({ gateId, batchId }: GateBatch, snapshot: Snapshot): void {
    const earlier = this.finished.get(gateId);
    const batchIds = [...(earlier?.batchIds ?? []), batchId];
    this.finished.set(gateId, { batchIds, snapshot: newerOf(snapshot, earlier?.snapshot) });
    this.settleTimer ??= setTimeout(() => this.sendFinished(), SETTLE_MS);
  }

  private sendFinished(): void {
    this.settleTimer = undefined;
    for (const gateId of this.finished.keys()) void this.claim({ gateId, batchId: '' }, NO_SNAPSHOT, []);
  }
}
