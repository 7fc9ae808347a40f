import { randomUUID } from 'node:crypto';
import { Refusal } from '../../api/refusal.js';
import { Unavailable } from '../../infra/errors.js';
import type { Clock } from '../../infra/postgres/clock.js';
import { Challenge, hasTag, type SaleKey, seedOf, tagOf } from '../access/index.js';
import type { ChallengeKind, SaleRecord } from '../catalog/index.js';
import { type ChallengeContent, type ChallengeProvider, LostVerdict } from './challenge-provider.js';
import type { ChallengeQuota } from './challenge-quota.js';
import { penaltyMsAfter } from './penalty.js';
import type { ChallengeProviders } from './providers.js';
import { sealSeed, unsealSeed } from './sealed-seed.js';
import { NO_TALLY } from './tally.js';
import type { WrongAnswers } from './wrong-answers.js';

/** A buyer who may have a challenge, and the key that signs it. */
export interface ChallengeSubject {
  sale: SaleRecord;
  key: SaleKey;
  buyerId: string;
}

/** An answer that came with a genuine challenge. */
export interface CheckedAnswer {
  nonce?: string;
  /** How many wrong answers the buyer had given when the challenge was issued. */
  wrongCount?: number;
  /** Unset if the answer came too early to be checked. */
  isRight?: boolean;
  issuedAtMs?: number;
  thinkMs?: number;
  lateMs?: number;
}

type IdParts = [
  kind: ChallengeKind,
  wrongCount: string,
  issuedAt: string,
  notBefore: string,
  nonce: string,
  sealedSeed?: string,
];

const ignore = (): void => {};

const NO_CHALLENGE: CheckedAnswer = { isRight: true };

const sign = ({ sale, key, buyerId }: ChallengeSubject, payload: string): string =>
  key.derive('challenge', buyerId, sale.challenge, sale.quizVersion, payload);

/** A buyer's question changes only after a wrong answer, so asking again never gives an easier one. */
const questionSeed = ({ key, buyerId }: ChallengeSubject, wrongCount: number): Buffer =>
  seedOf(key.derive('question', buyerId, wrongCount));

const seedFor = (kind: string, subject: ChallengeSubject, wrongCount: number, signature: string): Buffer =>
  kind === 'QUIZ' ? questionSeed(subject, wrongCount) : seedOf(signature);

/**
 * A challenge's id is its `IdParts`, joined by dots, plus half of their MAC. The other half seeds the puzzle, unless
 * the puzzle was made ahead.
 */
export class Challenges {
  private readonly beingChecked = new Set<string>();

  constructor(
    private readonly providers: ChallengeProviders,
    private readonly wrongAnswers: WrongAnswers,
    private readonly quota: ChallengeQuota,
    private readonly clock: Clock,
    private readonly lifetimeMs: number,
  ) {}

  /** An urgent call fails with `Unavailable` rather than wait long for its puzzle. */
  async issue(
    subject: ChallengeSubject,
    kind: ChallengeKind,
    { isUrgent = false } = {},
  ): Promise<Challenge | Refusal> {
    const { sale, buyerId } = subject;
    const { count: wrongCount, lastAtMs } =
      kind === 'NONE' ? NO_TALLY : await this.wrongAnswers.update(sale.id, buyerId);
    const waitMs =
      wrongCount === 0 ? 0 : lastAtMs + (await this.penaltyMs(subject, wrongCount)) - this.clock.nowMs();
    if (waitMs > 0)
      return new Refusal('RATE_LIMITED', waitMs, 'The last answer was wrong. Try again after retryAfterMs.');
    const provider = this.providerOf(kind);
    if (!('stock' in provider)) {
      const { challenge, signature } = this.start(subject, kind, wrongCount);
      const seed = seedFor(kind, subject, wrongCount, signature);
      return this.finish(challenge, await provider.createPuzzle(sale, seed));
    }
    const puzzle = await this.quota.spend(sale, buyerId, kind, (issuedBefore) =>
      provider.stock.take(issuedBefore, isUrgent),
    );
    if (puzzle instanceof Refusal) return puzzle;
    return this.finish(this.start(subject, kind, wrongCount, puzzle.seed).challenge, puzzle.content);
  }

  /**
   * A buyer's first challenge, if its puzzle is in memory. It does not read the count of wrong answers, which is 0 at
   * the start. If it is not 0, the challenge is useless, because `verify` does read the count.
   */
  issueFirst(subject: ChallengeSubject): Challenge | undefined {
    const { sale, buyerId } = subject;
    const kind = sale.challenge;
    const provider = this.providers[kind];
    if (!provider) return undefined;
    if ('stock' in provider) {
      const puzzle = provider.stock.takeReady();
      if (!puzzle) return undefined;
      this.quota.spend(sale, buyerId, kind, ignore).catch(ignore);
      return this.finish(this.start(subject, kind, 0, puzzle.seed).challenge, puzzle.content);
    }
    const { challenge, signature } = this.start(subject, kind, 0);
    const content = provider.createPuzzle(sale, seedFor(kind, subject, 0, signature));
    return content instanceof Promise ? void content.catch(ignore) : this.finish(challenge, content);
  }

  /** The missed questions are not stored: each is derived again from the number of wrong answers before it. */
  private async penaltyMs(subject: ChallengeSubject, total: number): Promise<number> {
    const provider = this.providers[subject.sale.challenge];
    const chances = Array.from(
      { length: total },
      (_, wrongCount) => provider?.chanceOfGuess?.(subject.sale, questionSeed(subject, wrongCount)) ?? 0,
    );
    return penaltyMsAfter(await Promise.all(chances));
  }

  /** A signed challenge that lacks only its puzzle. */
  private start(
    subject: ChallengeSubject,
    kind: ChallengeKind,
    wrongCount: number,
    ownSeed?: Buffer,
  ): { challenge: Challenge; signature: string } {
    const { sale, key, buyerId } = subject;
    const issuedAtMs = this.clock.nowMs();
    const spreadMs = seedOf(key.derive('spread', buyerId)).readUInt32BE() % (sale.answerSpreadMs + 1);
    const notBefore = issuedAtMs + (kind === 'NONE' ? 0 : sale.minAnswerMs + spreadMs);
    const nonce = randomUUID().slice(-12);
    const parts = [kind, wrongCount, issuedAtMs.toString(36), notBefore.toString(36), nonce];
    if (ownSeed) parts.push(sealSeed(ownSeed, key, buyerId, nonce));
    const payload = parts.join('.');
    const signature = sign(subject, payload);
    const challenge = new Challenge();
    challenge.id = `${payload}.${tagOf(signature)}`;
    challenge.kind = kind;
    challenge.notBefore = notBefore;
    challenge.expiresAt = notBefore + this.lifetimeMs;
    return { challenge, signature };
  }

  private finish(challenge: Challenge, content: ChallengeContent): Challenge {
    challenge.waitMs = Math.max(challenge.notBefore - this.clock.nowMs(), 0);
    return Object.assign(challenge, content);
  }

  /** Undefined if the challenge is missing, forged, expired or another buyer's, or if its verdict was lost. */
  async check(
    subject: ChallengeSubject,
    id?: string | null,
    answer?: string | null,
  ): Promise<CheckedAnswer | undefined> {
    if (subject.sale.challenge === 'NONE') return NO_CHALLENGE;
    if (!id) return undefined;
    return this.checkById(subject, id, answer ?? '').catch((error: unknown) =>
      error instanceof LostVerdict ? undefined : Promise.reject(error),
    );
  }

  private async checkById(
    subject: ChallengeSubject,
    id: string,
    answer: string,
  ): Promise<CheckedAnswer | undefined> {
    const dot = id.lastIndexOf('.');
    const payload = id.slice(0, dot);
    const signature = sign(subject, payload);
    if (!hasTag(signature, id.slice(dot + 1))) return undefined;
    const [kind, count, issuedAt, notBefore, nonce, sealedSeed] = payload.split('.') as IdParts;
    const wrongCount = Number(count);
    const nowMs = this.clock.nowMs();
    const lateMs = nowMs - Number.parseInt(notBefore, 36);
    const issuedAtMs = Number.parseInt(issuedAt, 36);
    // A challenge from the future was issued before the clock was set back. Getting a new one is faster than waiting.
    if (lateMs >= this.lifetimeMs || issuedAtMs > nowMs + 1000) return undefined;

    const provider = this.providerOf(kind);
    const seed = sealedSeed
      ? unsealSeed(sealedSeed, subject.key, subject.buyerId, nonce)
      : seedFor(kind, subject, wrongCount, signature);
    // An early answer is not checked, so it reveals nothing and does not use up the challenge.
    const checkAnswer = (): Promise<boolean> => provider.checkAnswer(subject.sale, seed, answer);
    const thinkMs = provider.isForPeople ? nowMs - issuedAtMs : undefined;
    const checked = { nonce, wrongCount, lateMs, issuedAtMs, thinkMs };
    if (lateMs < 0) return checked;
    const isRight = await (provider.isRemote
      ? this.checkRemotely(subject, wrongCount, checkAnswer)
      : checkAnswer());
    return { ...checked, isRight };
  }

  /** Loads a sale's questions. */
  async warmUp(sale: SaleRecord): Promise<void> {
    const provider = this.providers[sale.challenge];
    if (provider && 'createPuzzle' in provider) await provider.createPuzzle(sale, Buffer.alloc(16));
  }

  /** Keeps puzzles ready from now on: this many of each kind, and none of the other kinds. */
  keepInStock(counts: Partial<Record<ChallengeKind, number>>): void {
    for (const [kind, provider] of Object.entries(this.providers))
      if ('stock' in provider) provider.stock.keep(counts[kind as ChallengeKind] ?? 0);
  }

  /** Allows one remote call at a time for each buyer, and none for a challenge that is already used up. */
  private async checkRemotely(
    { sale, buyerId }: ChallengeSubject,
    wrongCount: number,
    checkAnswer: () => Promise<boolean>,
  ): Promise<boolean> {
    if (this.beingChecked.has(buyerId))
      throw new Unavailable("This buyer's last answer is still being checked.");
    this.beingChecked.add(buyerId);
    try {
      return (await this.wrongAnswers.update(sale.id, buyerId)).count <= wrongCount && (await checkAnswer());
    } finally {
      this.beingChecked.delete(buyerId);
    }
  }

  private providerOf(kind: ChallengeKind): ChallengeProvider {
    const provider = this.providers[kind];
    if (!provider) throw new Unavailable(`This node has no settings for ${kind}.`);
    return provider;
  }
}
