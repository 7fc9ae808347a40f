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
  /** How many wrong answers the buyer had given when it was dealt. */
  guess?: number;
  /** Unset if it came too early to be looked at. */
  isRight?: boolean;
  dealtAtMs?: number;
  thinkMs?: number;
  lateMs?: number;
}

const NOTHING_ASKED: CheckedAnswer = { isRight: true };

const sign = ({ sale, key, buyerId }: ChallengeSubject, ticket: string): string =>
  key.derive('challenge', buyerId, sale.challenge, sale.quizVersion, ticket);

/** A buyer's question changes only with a wrong answer, so asking again never deals an easier one. */
const questionSeed = ({ key, buyerId }: ChallengeSubject, guess: number): Buffer =>
  seedOf(key.derive('question', buyerId, guess));

const seedFor = (kind: string, subject: ChallengeSubject, guess: number, signature: string): Buffer =>
  kind === 'QUIZ' ? questionSeed(subject, guess) : seedOf(signature);

/** A challenge's id is a ticket, `kind.guess.dealtAt.notBefore.nonce`, and half of its MAC. The other half seeds the puzzle. */
export class Challenges {
  private readonly beingVerified = new Set<string>();

  constructor(
    private readonly providers: ChallengeProviders,
    private readonly wrongAnswers: WrongAnswers,
    private readonly clock: Clock,
    private readonly lifetimeMs: number,
  ) {}

  async issue(subject: ChallengeSubject, kind: ChallengeKind): Promise<Challenge | Refusal> {
    const { sale, buyerId } = subject;
    const { count: guess, lastAtMs } =
      kind === 'NONE' ? { count: 0, lastAtMs: 0 } : await this.wrongAnswers.update(sale.id, buyerId);
    const waitMs = guess === 0 ? 0 : lastAtMs + (await this.penaltyMs(subject, guess)) - this.clock.nowMs();
    if (waitMs > 0)
      return new Refusal('RATE_LIMITED', waitMs, 'The last answer was wrong. Try again after retryAfterMs.');
    const deal = (dealtBefore?: number): Promise<Challenge> => this.deal(subject, kind, guess, dealtBefore);
    return this.providerOf(kind).quota?.spend(sale, buyerId, kind, deal) ?? deal();
  }

  /** Nothing needs storing, because the number of wrong answers before each one says which question it missed. */
  private async penaltyMs(subject: ChallengeSubject, misses: number): Promise<number> {
    const provider = this.providers[subject.sale.challenge];
    const chances = Array.from(
      { length: misses },
      (_, guess) => provider?.chanceOfGuess?.(subject.sale, questionSeed(subject, guess)) ?? 0,
    );
    return penaltyMsAfter(await Promise.all(chances));
  }

  private async deal(
    subject: ChallengeSubject,
    kind: ChallengeKind,
    guess: number,
    dealtBefore?: number,
  ): Promise<Challenge> {
    const { sale, key, buyerId } = subject;
    const dealtAtMs = this.clock.nowMs();
    const spreadMs = seedOf(key.derive('spread', buyerId)).readUInt32BE() % (sale.answerSpreadMs + 1);
    const notBefore = dealtAtMs + (kind === 'NONE' ? 0 : sale.minAnswerMs + spreadMs);
    const ticket = [
      kind,
      guess,
      dealtAtMs.toString(36),
      notBefore.toString(36),
      randomUUID().slice(-12),
    ].join('.');
    const signature = sign(subject, ticket);
    const content = await this.providerOf(kind).create(
      sale,
      seedFor(kind, subject, guess, signature),
      dealtBefore,
    );
    return Object.assign(new Challenge(), content, {
      id: `${ticket}.${tagOf(signature)}`,
      kind,
      notBefore,
      waitMs: Math.max(notBefore - this.clock.nowMs(), 0),
      expiresAt: notBefore + this.lifetimeMs,
    });
  }

  /** Nothing for a challenge that is missing, forged, somebody else's or expired, or whose verdict was lost. */
  async mark(
    subject: ChallengeSubject,
    id?: string | null,
    answer?: string | null,
  ): Promise<CheckedAnswer | undefined> {
    if (subject.sale.challenge === 'NONE') return NOTHING_ASKED;
    if (!id) return undefined;
    return this.markTicket(subject, id, answer ?? '').catch((error: unknown) =>
      error instanceof LostVerdict ? undefined : Promise.reject(error),
    );
  }

  private async markTicket(
    subject: ChallengeSubject,
    id: string,
    answer: string,
  ): Promise<CheckedAnswer | undefined> {
    const dot = id.lastIndexOf('.');
    const signature = sign(subject, id.slice(0, dot));
    if (!hasTag(signature, id.slice(dot + 1))) return undefined;
    const [kind, guess, dealtAt, notBefore, nonce] = id.split('.') as [
      ChallengeKind,
      string,
      string,
      string,
      string,
    ];
    const nowMs = this.clock.nowMs();
    const lateMs = nowMs - Number.parseInt(notBefore, 36);
    const dealtAtMs = Number.parseInt(dealtAt, 36);
    // One from the future was dealt before the clock was set back, and a new one is quicker than the wait.
    if (lateMs >= this.lifetimeMs || dealtAtMs > nowMs + 1000) return undefined;

    const provider = this.providerOf(kind);
    const seed = seedFor(kind, subject, Number(guess), signature);
    // An early answer is not looked at, so that asking early reveals nothing and spends nothing.
    const ask = (): Promise<boolean> => provider.accepts(subject.sale, seed, answer);
    const isRight =
      lateMs < 0
        ? undefined
        : await (provider.isRemote ? this.askSparingly(subject, Number(guess), ask) : ask());
    return {
      nonce,
      guess: Number(guess),
      isRight,
      lateMs,
      dealtAtMs,
      thinkMs: provider.isForPeople ? nowMs - dealtAtMs : undefined,
    };
  }

  /** Loads a sale's questions, or starts the thread that draws its pictures. */
  async warmUp(sale: SaleRecord): Promise<void> {
    await this.providers[sale.challenge]?.create(sale, Buffer.alloc(16));
  }

  /** One call at a time for each buyer, and none for a challenge that is already spent. */
  private async askSparingly(
    { sale, buyerId }: ChallengeSubject,
    guess: number,
    ask: () => Promise<boolean>,
  ): Promise<boolean> {
    if (this.beingVerified.has(buyerId))
      throw new Unavailable("This buyer's last answer is still being verified.");
    this.beingVerified.add(buyerId);
    try {
      return (await this.wrongAnswers.update(sale.id, buyerId)).count <= guess && (await ask());
    } finally {
      this.beingVerified.delete(buyerId);
    }
  }

  private providerOf(kind: ChallengeKind): ChallengeProvider {
    const provider = this.providers[kind];
    if (!provider) throw new Unavailable(`This node has no settings for ${kind}.`);
    return provider;
  }
}
