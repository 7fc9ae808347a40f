import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { Batcher, ROW_LIMITS } from '../platform/batcher.js';
import { groupBy } from '../platform/groups.js';
import { pseudonymOf } from '../platform/pseudonym.js';
import { defineScript, type Script } from '../platform/redis.js';
import type { Stores } from '../platform/stores.js';
import type { GateRequest, Guess, Snapshot, Verdict, WrongAnswers } from './gate-types.js';
import { LocalGate } from './local-gate.js';

/** How long a claim lasts. Postgres refuses a later commit, so the outcome is final by then. */
export const CLAIM_MS = 4000;

/** How long news of a finished batch waits for a claim to travel with. Its replies go out meanwhile. */
const SETTLE_MS = 1;

/** Any real snapshot replaces it. */
const NO_SNAPSHOT: Snapshot = { version: -1, free: {} };

const newerOf = (a: Snapshot, b = a): Snapshot => (b.version > a.version ? b : a);

export type Repair = [found: 'right' | 'missing' | 'behind' | 'wrong', version: number];

export interface GateBatch {
  /** Names the gate. It is the key's hash tag, so one script never spans two cluster slots. */
  gateId: string;
  batchId: string;
}

export const gateKey = (gateId: string): string => `{${gateId}}:gate`;

const wrongAnswersKey = (gateId: string): string => `{${gateId}}:wrong`;

/** Redis's "go ahead". It keeps the queue in front of Postgres no longer than the stock. Without Redis, `LocalGate` answers. */
export class Gate {
  private readonly claimScript: Script<string>;
  private readonly repairScript: Script<Repair>;
  /** By gate: the batches that Redis has not been told are finished, and the counts that they left. */
  private readonly finished = new Map<string, { batchIds: string[]; snapshot: Snapshot }>();
  private readonly local = new LocalGate();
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

  constructor(private readonly stores: Pick<Stores, 'redis' | 'redisBreaker' | 'clock'>) {
    this.claimScript = defineScript(stores.redis, 'gate-claim');
    this.repairScript = defineScript(stores.redis, 'gate-repair');
  }

  claim(batch: GateBatch, known: Snapshot, requests: GateRequest[]): Promise<Verdict[]> {
    const { gateId } = batch;
    const finished = this.finished.get(gateId);
    this.finished.delete(gateId);
    const snapshot = newerOf(known, finished?.snapshot);
    const { redisBreaker, clock } = this.stores;
    return redisBreaker.call(
      gateId,
      () => this.claimInRedis(batch, snapshot, requests, finished?.batchIds ?? []),
      () => requests.map((request) => this.local.judge(gateId, snapshot, request, clock.nowMs())),
    );
  }

  private async claimInRedis(
    { gateId, batchId }: GateBatch,
    snapshot: Snapshot,
    requests: GateRequest[],
    finishedIds: string[],
  ): Promise<Verdict[]> {
    const nowMs = this.stores.clock.nowMs();
    const packed = requests.map(({ owner, wants, answer }) => {
      const claim = [owner ? pseudonymOf(owner) : '', wants];
      return answer ? [...claim, pseudonymOf(answer.buyerId), answer.guess, answer.isRight === false] : claim;
    });
    const reply = await this.claimScript(
      [gateKey(gateId), wrongAnswersKey(gateId)],
      [
        snapshot.version,
        JSON.stringify(snapshot.free),
        batchId,
        CLAIM_MS,
        nowMs,
        JSON.stringify(packed),
        ...finishedIds,
      ],
    );
    const verdicts = JSON.parse(reply) as Verdict[];
    requests.forEach(({ answer }, index) => {
      if (answer && verdicts[index] === 'spoiled')
        this.local.note(gateId, answer.buyerId, { count: answer.guess + 1, lastAtMs: nowMs });
    });
    return verdicts;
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
    const { redis, redisBreaker } = this.stores;
    for (const [gateId, ofGate] of groupBy(asked, ([id]) => id)) {
      const buyerIds = ofGate.map(([, buyerId]) => buyerId);
      const notes = await redisBreaker.call(
        gateId,
        () => redis.hmget(wrongAnswersKey(gateId), ...buyerIds.map(pseudonymOf)),
        () => [],
      );
      notes.forEach((note, index) => {
        const [count = 0, lastAtMs = 0] = note?.split(' ').map(Number) ?? [];
        this.local.note(gateId, buyerIds[index] as string, { count, lastAtMs });
      });
    }
    return asked.map(([gateId, buyerId]) => this.local.wrongAnswersOf(gateId, buyerId));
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
    for (const gateId of this.finished.keys()) void this.claim({ gateId, batchId: '' }, NO_SNAPSHOT, []);
  }
}
