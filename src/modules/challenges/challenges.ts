import { randomUUID } from 'node:crypto';
import { Refusal } from '../../api/refusal.js';
import { Unavailable } from '../../infra/errors.js';
import type { Clock } from '../../infra/postgres/clock.js';
import { hasTag, type SaleKey, seedOf, tagOf } from '../access/index.js';
import type { ChallengeKind, SaleRecord } from '../catalog/index.js';
import { type ChallengeProvider, LostVerdict } from './challenge-provider.js';
import { Challenge } from './challenge-types.js';
import { penaltyMsAfter } from './penalty.js';
import type { ChallengeProviders } from './providers.js';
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

type IdParts = [kind: ChallengeKind, wrongCount: string, issuedAt: string, notBefore: string, nonce: string];

const NO_CHALLENGE: CheckedAnswer = { isRight: true };

const sign = ({ sale, key, buyerId }: ChallengeSubject, payload: string): string =>
  key.derive('challenge', buyerId, sale.challenge, sale.quizVersion, payload);

/** A buyer's question changes only after a wrong answer, so asking again never gives an easier one. */
const questionSeed = ({ key, buyerId }: ChallengeSubject, wrongCount: number): Buffer =>
  seedOf(key.derive('question', buyerId, wrongCount));

const seedFor = (kind: string, subject: ChallengeSubject, wrongCount: number, signature: string): Buffer =>
  kind === 'QUIZ' ? questionSeed(subject, wrongCount) : seedOf(signature);

/** A challenge's id is `kind.wrongCount.issuedAt.notBefore.nonce` plus half of its MAC. The other half seeds the puzzle. */
export class Challenges {
  private readonly beingChecked = new Set<string>();

  constructor(
    private readonly providers: ChallengeProviders,
    private readonly wrongAnswers: WrongAnswers,
    private readonly clock: Clock,
    private readonly lifetimeMs: number,
  ) {}

  async issue(subject: ChallengeSubject, kind: ChallengeKind): Promise<Challenge | Refusal> {
    const { sale, buyerId } = subject;
    const { count: wrongCount, lastAtMs } =
      kind === 'NONE' ? { count: 0, lastAtMs: 0 } : await this.wrongAnswers.update(sale.id, buyerId);
    const waitMs =
      wrongCount === 0 ? 0 : lastAtMs + (await this.penaltyMs(subject, wrongCount)) - this.clock.nowMs();
    if (waitMs > 0)
      return new Refusal('RATE_LIMITED', waitMs, 'The last answer was wrong. Try again after retryAfterMs.');
    const build = (issuedBefore?: number): Promise<Challenge> =>
      this.build(subject, kind, wrongCount, issuedBefore);
    return this.providerOf(kind).quota?.spend(sale, buyerId, kind, build) ?? build();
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

  private async build(
    subject: ChallengeSubject,
    kind: ChallengeKind,
    wrongCount: number,
    issuedBefore?: number,
  ): Promise<Challenge> {
    const { sale, key, buyerId } = subject;
    const issuedAtMs = this.clock.nowMs();
    const spreadMs = seedOf(key.derive('spread', buyerId)).readUInt32BE() % (sale.answerSpreadMs + 1);
    const notBefore = issuedAtMs + (kind === 'NONE' ? 0 : sale.minAnswerMs + spreadMs);
    const nonce = randomUUID().slice(-12);
    const payload = [kind, wrongCount, issuedAtMs.toString(36), notBefore.toString(36), nonce].join('.');
    const signature = sign(subject, payload);
    const seed = seedFor(kind, subject, wrongCount, signature);
    const content = await this.providerOf(kind).createPuzzle(sale, seed, issuedBefore);
    return Object.assign(new Challenge(), content, {
      id: `${payload}.${tagOf(signature)}`,
      kind,
      notBefore,
      waitMs: Math.max(notBefore - this.clock.nowMs(), 0),
      expiresAt: notBefore + this.lifetimeMs,
    });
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
    const signature = sign(subject, id.slice(0, dot));
    if (!hasTag(signature, id.slice(dot + 1))) return undefined;
    const [kind, count, issuedAt, notBefore, nonce] = id.split('.') as IdParts;
    const wrongCount = Number(count);
    const nowMs = this.clock.nowMs();
    const lateMs = nowMs - Number.parseInt(notBefore, 36);
    const issuedAtMs = Number.parseInt(issuedAt, 36);
    // A challenge from the future was issued before the clock was set back. Getting a new one is faster than waiting.
    if (lateMs >= this.lifetimeMs || issuedAtMs > nowMs + 1000) return undefined;

    const provider = this.providerOf(kind);
    const seed = seedFor(kind, subject, wrongCount, signature);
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

  /** Loads a sale's questions, or starts the thread that draws its pictures. */
  async warmUp(sale: SaleRecord): Promise<void> {
    await this.providers[sale.challenge]?.createPuzzle(sale, Buffer.alloc(16));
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
