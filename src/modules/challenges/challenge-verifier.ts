import type { ClientAddress } from '../../api/context.js';
import { text } from '../../api/input.js';
import { Refusal } from '../../api/refusal.js';
import type { ChallengeSubject, Challenges, CheckedAnswer } from './challenges.js';
import type { WrongAnswers } from './wrong-answers.js';

export interface Answered {
  challengeId?: string | null;
  answer?: string | null;
}

export const answeredRules = { challengeId: text(200).nullish(), answer: text(10_000).nullish() };

/** Decides whether a buyer has passed their challenge, for a purchase or to join a fair line. */
export class ChallengeVerifier {
  constructor(
    private readonly challenges: Challenges,
    private readonly wrongAnswers: WrongAnswers,
    /** Called for every answer to a genuine challenge, right or wrong. */
    private readonly onAnswer: (
      subject: ChallengeSubject,
      address: ClientAddress,
      answer: CheckedAnswer,
    ) => void,
  ) {}

  /** Returns the answer only if it is right, and no earlier wrong answer has invalidated its challenge. */
  async verify(
    subject: ChallengeSubject,
    address: ClientAddress,
    given: Answered,
  ): Promise<CheckedAnswer | Refusal> {
    const answer = await this.challenges.check(subject, given.challengeId, given.answer);
    if (!answer) return new Refusal('INVALID_CHALLENGE');
    this.onAnswer(subject, address, answer);
    const { isRight, wrongCount, lateMs = 0 } = answer;
    if (isRight === undefined) return new Refusal('TOO_FAST', -lateMs);
    if (wrongCount === undefined) return answer;
    const { sale, buyerId } = subject;
    const { count } = await this.wrongAnswers.update(sale.id, buyerId, isRight ? undefined : wrongCount);
    if (wrongCount < count) return new Refusal('INVALID_CHALLENGE');
    return isRight ? answer : new Refusal('WRONG_ANSWER');
  }
}
