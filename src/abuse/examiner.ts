import type { ClientAddress } from '../api/context.js';
import { text } from '../api/input.js';
import { Refusal } from '../api/refusal.js';
import type { Challenges, Entrant, Marked } from '../challenge/challenges.js';
import { andThen, type Soon } from '../platform/soon.js';
import type { Sightings } from './sightings.js';

export interface Answered {
  challengeId?: string | null;
  answer?: string | null;
}

export const answeredRules = { challengeId: text(200).nullish(), answer: text(10_000).nullish() };

/** Marks buyers' answers, and keeps what they show as evidence. */
export class Examiner {
  constructor(
    private readonly challenges: Challenges,
    private readonly sightings: Sightings,
  ) {}

  /** Gives the marked answer, right or wrong, or else says why there is none. */
  mark(entrant: Entrant, address: ClientAddress, given: Answered): Soon<Marked | Refusal> {
    return andThen(this.challenges.mark(entrant, given.challengeId, given.answer), (answer) =>
      answer ? this.note(entrant, address, answer) : new Refusal('INVALID_CHALLENGE'),
    );
  }

  private note(entrant: Entrant, { line, network }: ClientAddress, answer: Marked): Marked | Refusal {
    const { nonce, isRight, thinkMs, lateMs = 0 } = answer;
    if (nonce || line) {
      this.sightings.note(entrant.sale.id, {
        buyerId: entrant.buyerId,
        line,
        network,
        nonce,
        isWrong: isRight === false,
        thinkMs,
        lateMs: thinkMs && lateMs,
      });
    }
    return isRight === undefined ? new Refusal('TOO_FAST', -lateMs) : answer;
  }
}
