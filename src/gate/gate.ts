import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { Batcher, ROW_LIMITS } from '../platform/batcher.js';
import type { Clock } from '../platform/clock.js';
import { Unavailable } from '../platform/errors.js';
import { groupBy } from '../platform/groups.js';
import { warnSparingly } from '../platform/log.js';
import { defineScript, type Redis, type Script } from '../platform/redis.js';

/** How long a claim lasts. Postgres refuses a later commit, so the outcome is final by then. */
export const CLAIM_MS = 4000;

/** How long news of a finished batch waits for a claim to travel with. Its replies go out meanwhile. */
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

export type Repair = [found: 'right' | 'missing' | 'behind' | 'wrong', version: number];

export interface GateBatch {
  /** Names the gate. It is the key's hash tag, so one script never spans two cluster slots. */
  gateId: string;
  batchId: string;
}

export const gateKey = (gateId: string): string => `{${gateId}}:gate`;

const wrongAnswersKey = (gateId: string): string => `{${gateId}}:wrong`;

/** Redis's "go ahead". It keeps the queue in front of Postgres no longer than the stock. */
export class Gate {
  private readonly claimScript: Script<string>;
  private readonly repairScript: Script<Repair>;
  /** By gate: the batches that Redis has not been told are finished, and the counts that they left. */
  private readonly finished = new Map<string, { batchIds: string[]; snapshot: Snapshot }>();
  private settleTimer?: NodeJS.Timeout;
  private readonly lookups = new Batcher<[gateId: string, buyerId: string], WrongAnswers>({
    ...ROW_LIMITS,
    run: (asked) => this.lookUp(asked),
  });
  private readonly answers = new LRUCache<string, Batcher<Guess, Verdict>>({
    max: 5000,
    memoMethod: (gateId) =>
      new Batcher({
        ...ROW_LIMITS,
        run: (guesses) =>
          this.claim(
            { gateId, batchId: randomUUID() },
            NO_SNAPSHOT,
            guesses.map((answer) => ({ wants: [], answer })),
          ),
      }),
  });

  constructor(
    private readonly redis: Redis,
    private readonly clock: Clock,
  ) {
    this.claimScript = defineScript(redis, 'gate-claim');
    this.repairScript = defineScript(redis, 'gate-repair');
  }

  async claim({ gateId, batchId }: GateBatch, known: Snapshot, requests: GateRequest[]): Promise<Verdict[]> {
    const finished = this.finished.get(gateId);
    this.finished.delete(gateId);
    const snapshot = newerOf(known, finished?.snapshot);
    const packed = requests.map(({ owner = '', wants, answer }) =>
      answer ? [owner, wants, answer.buyerId, answer.guess, answer.isRight === false] : [owner, wants],
    );
    const reply = await this.claimScript(
      [gateKey(gateId), wrongAnswersKey(gateId)],
      [
        snapshot.version,
        JSON.stringify(snapshot.free),
        batchId,
        CLAIM_MS,
        this.clock.nowMs(),
        JSON.stringify(packed),
        ...(finished?.batchIds ?? []),
      ],
    );
    return JSON.parse(reply) as Verdict[];
  }

  /** `seenVersion` is what the gate had before `truth` was read. */
  repair(gateId: string, truth: Snapshot, seenVersion = -1): Promise<Repair> {
    return this.repairScript(
      [gateKey(gateId)],
      [truth.version, JSON.stringify(truth.free), seenVersion, 2 * CLAIM_MS],
    );
  }

  /** For an answer that comes with no claim on units. */
  countAnswer(gateId: string, answer: Guess): Promise<Verdict> {
    return this.answers.memo(gateId).add(answer);
  }

  wrongAnswersOf(gateId: string, buyerId: string): Promise<WrongAnswers> {
    return this.lookups.add([gateId, buyerId]);
  }

  private async lookUp(asked: [gateId: string, buyerId: string][]): Promise<WrongAnswers[]> {
    const notes = new Map<string, (string | null)[]>();
    for (const [gateId, ofGate] of groupBy(asked, ([id]) => id)) {
      const buyerIds = ofGate.map(([, buyerId]) => buyerId);
      const found = await this.redis.hmget(wrongAnswersKey(gateId), ...buyerIds).catch(() => undefined);
      if (!found) throw new Unavailable('Redis is unreachable.');
      notes.set(gateId, found.reverse());
    }
    return asked.map(([gateId]) => {
      const [count = 0, lastAtMs = 0] = notes.get(gateId)?.pop()?.split(' ').map(Number) ?? [];
      return { count, lastAtMs };
    });
  }

  /** Goes with the gate's next claim, or else alone. Nobody waits, and a lost one only lets claims expire. */
  settle({ gateId, batchId }: GateBatch, snapshot: Snapshot): void {
    const earlier = this.finished.get(gateId);
    const batchIds = [...(earlier?.batchIds ?? []), batchId];
    this.finished.set(gateId, { batchIds, snapshot: newerOf(snapshot, earlier?.snapshot) });
    this.settleTimer ??= setTimeout(() => this.settleRest(), SETTLE_MS);
  }

  private settleRest(): void {
    this.settleTimer = undefined;
    for (const gateId of this.finished.keys()) {
      this.claim({ gateId, batchId: '' }, NO_SNAPSHOT, []).catch((error: unknown) =>
        warnSparingly('Claims were left to expire', error),
      );
    }
  }
}
