import { randomUUID } from 'node:crypto';
import { hasTag, type SaleKey, seedOf, tagOf } from '../access/sale-keys.js';
import { Refusal } from '../../api/refusal.js';
import type { SaleRecord } from '../catalog/records.js';
import type { ChallengeKind } from '../catalog/sale-types.js';
import type { Clock } from '../../infra/postgres/clock.js';
import { Unavailable } from '../../infra/errors.js';
import { Challenge } from './challenge-types.js';
import { penaltyMsAfter } from './penalty.js';
import { LostVerdict, type Puzzle } from './challenge-provider.js';
import type { Puzzles } from './providers.js';
import type { WrongAnswers } from './wrong-answers.js';

/** A buyer who may have a challenge, and the key that signs it. */
export interface Entrant {
  sale: SaleRecord;
  key: SaleKey;
  buyerId: string;
}

/** An answer that came with a genuine challenge. */
export interface Marked {
  nonce?: string;
  /** How many wrong answers the buyer had given when it was dealt. */
  guess?: number;
  /** Unset if it came too early to be looked at. */
  isRight?: boolean;
  dealtAtMs?: number;
  thinkMs?: number;
  lateMs?: number;
}

const NOTHING_ASKED: Marked = { isRight: true };

const sign = ({ sale, key, buyerId }: Entrant, ticket: string): string =>
  key.derive('challenge', buyerId, sale.challenge, sale.quizVersion, ticket);

/** A buyer's question changes only with a wrong answer, so asking again never deals an easier one. */
const questionSeed = ({ key, buyerId }: Entrant, guess: number): Buffer =>
  seedOf(key.derive('question', buyerId, guess));

const seedFor = (kind: string, entrant: Entrant, guess: number, signature: string): Buffer =>
  kind === 'QUIZ' ? questionSeed(entrant, guess) : seedOf(signature);

/** A challenge's id is a ticket, `kind.guess.dealtAt.notBefore.nonce`, and half of its MAC. The other half seeds the puzzle. */
export class Challenges {
  private readonly beingVerified = new Set<string>();

  constructor(
    private readonly puzzles: Puzzles,
    private readonly wrongAnswers: WrongAnswers,
    private readonly clock: Clock,
    private readonly lifetimeMs: number,
  ) {}

  async issue(entrant: Entrant, kind: ChallengeKind): Promise<Challenge | Refusal> {
    const { sale, buyerId } = entrant;
    const { count: guess, lastAtMs } =
      kind === 'NONE' ? { count: 0, lastAtMs: 0 } : await this.wrongAnswers.update(sale.id, buyerId);
    const waitMs = guess === 0 ? 0 : lastAtMs + (await this.penaltyMs(entrant, guess)) - this.clock.nowMs();
    if (waitMs > 0)
      return new Refusal('RATE_LIMITED', waitMs, 'The last answer was wrong. Try again after retryAfterMs.');
    const deal = (dealtBefore?: number): Promise<Challenge> => this.deal(entrant, kind, guess, dealtBefore);
    return this.puzzleOf(kind).quota?.spend(sale, buyerId, kind, deal) ?? deal();
  }

  /** Nothing needs storing, because the number of wrong answers before each one says which question it missed. */
  private async penaltyMs(entrant: Entrant, misses: number): Promise<number> {
    const puzzle = this.puzzles[entrant.sale.challenge];
    const chances = Array.from(
      { length: misses },
      (_, guess) => puzzle?.chanceOfGuess?.(entrant.sale, questionSeed(entrant, guess)) ?? 0,
    );
    return penaltyMsAfter(await Promise.all(chances));
  }

  private async deal(
    entrant: Entrant,
    kind: ChallengeKind,
    guess: number,
    dealtBefore?: number,
  ): Promise<Challenge> {
    const { sale, key, buyerId } = entrant;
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
    const signature = sign(entrant, ticket);
    const posed = await this.puzzleOf(kind).pose(sale, seedFor(kind, entrant, guess, signature), dealtBefore);
    return Object.assign(new Challenge(), posed, {
      id: `${ticket}.${tagOf(signature)}`,
      kind,
      notBefore,
      waitMs: Math.max(notBefore - this.clock.nowMs(), 0),
      expiresAt: notBefore + this.lifetimeMs,
    });
  }

  /** Nothing for a challenge that is missing, forged, somebody else's or expired, or whose verdict was lost. */
  async mark(entrant: Entrant, id?: string | null, answer?: string | null): Promise<Marked | undefined> {
    if (entrant.sale.challenge === 'NONE') return NOTHING_ASKED;
    if (!id) return undefined;
    return this.markTicket(entrant, id, answer ?? '').catch((error: unknown) =>
      error instanceof LostVerdict ? undefined : Promise.reject(error),
    );
  }

  private async markTicket(entrant: Entrant, id: string, answer: string): Promise<Marked | undefined> {
    const dot = id.lastIndexOf('.');
    const signature = sign(entrant, id.slice(0, dot));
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

    const puzzle = this.puzzleOf(kind);
    const seed = seedFor(kind, entrant, Number(guess), signature);
    // An early answer is not looked at, so that asking early reveals nothing and spends nothing.
    const ask = (): Promise<boolean> => puzzle.accepts(entrant.sale, seed, answer);
    const isRight =
      lateMs < 0
        ? undefined
        : await (puzzle.isRemote ? this.askSparingly(entrant, Number(guess), ask) : ask());
    return {
      nonce,
      guess: Number(guess),
      isRight,
      lateMs,
      dealtAtMs,
      thinkMs: puzzle.isForPeople ? nowMs - dealtAtMs : undefined,
    };
  }

  /** Loads a sale's questions, or starts the thread that draws its pictures. */
  async warmUp(sale: SaleRecord): Promise<void> {
    await this.puzzles[sale.challenge]?.pose(sale, Buffer.alloc(16));
  }

  /** One call at a time for each buyer, and none for a challenge that is already spent. */
  private async askSparingly(
    { sale, buyerId }: Entrant,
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

  private puzzleOf(kind: ChallengeKind): Puzzle {
    const puzzle = this.puzzles[kind];
    if (!puzzle) throw new Unavailable(`This node has no settings for ${kind}.`);
    return puzzle;
  }
}
