import { randomUUID } from 'node:crypto';
import { hasTag, type SaleKey, seedOf, tagOf } from '../admission/sale-keys.js';
import { Refusal } from '../api/refusal.js';
import type { SaleRecord } from '../catalog/records.js';
import type { Clock } from '../platform/clock.js';
import { Challenge } from './challenge-types.js';
import type { Puzzle } from './puzzle.js';

/** A buyer in a sale that is open. */
export interface Entrant {
  sale: SaleRecord;
  key: SaleKey;
  buyerId: string;
}

/** An answer that was marked. Whether its challenge is spent is for the gate and Postgres to say. */
export interface Marked {
  nonce?: string;
  isRight: boolean;
}

const NOTHING_ASKED: Marked = { isRight: true };

const derive = ({ sale, key, buyerId }: Entrant, nonce: string, notBefore: string): Buffer =>
  key.derive('challenge', buyerId, sale.challenge, sale.quizVersion, nonce, notBefore);

/** A challenge's id is `nonce.notBefore.tag`. The tag and the puzzle's seed are two halves of one MAC. */
export class Challenges {
  constructor(
    private readonly puzzles: Record<Exclude<SaleRecord['challenge'], 'NONE'>, Puzzle>,
    private readonly clock: Clock,
    private readonly lifetimeMs: number,
  ) {}

  async issue(entrant: Entrant): Promise<Challenge> {
    const { sale, key, buyerId } = entrant;
    const kind = sale.challenge;
    const spreadMs = key.derive('spread', buyerId).readUInt32BE() % (sale.answerSpreadMs + 1);
    const notBefore = this.clock.nowMs() + (kind === 'NONE' ? 0 : sale.minAnswerMs + spreadMs);
    const nonce = randomUUID().slice(-12);
    const derived = derive(entrant, nonce, notBefore.toString(36));
    const posed = kind === 'NONE' ? { prompt: '' } : await this.puzzles[kind].pose(sale, seedOf(derived));
    return Object.assign(new Challenge(), posed, {
      id: `${nonce}.${notBefore.toString(36)}.${tagOf(derived)}`,
      kind,
      notBefore,
      waitMs: Math.max(notBefore - this.clock.nowMs(), 0),
      expiresAt: notBefore + this.lifetimeMs,
    });
  }

  async mark(entrant: Entrant, id?: string | null, answer?: string | null): Promise<Marked | Refusal> {
    const { sale } = entrant;
    if (sale.challenge === 'NONE') return NOTHING_ASKED;
    const [nonce = '', notBefore = '', tag = '', ...rest] = id?.split('.') ?? [];
    const derived = derive(entrant, nonce, notBefore);
    const ageMs = this.clock.nowMs() - Number.parseInt(notBefore, 36);
    if (!hasTag(derived, tag) || rest.length > 0 || ageMs >= this.lifetimeMs)
      return new Refusal('INVALID_CHALLENGE');
    // The answer is not looked at, so that asking early reveals nothing and spends nothing.
    if (ageMs < 0) return new Refusal('TOO_FAST', -ageMs);
    return {
      nonce,
      isRight: await this.puzzles[sale.challenge].accepts(sale, seedOf(derived), answer ?? ''),
    };
  }
}
