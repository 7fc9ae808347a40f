import { Field, Int, ObjectType } from 'type-graphql';
import { OutcomeUnknown } from '../infra/errors.js';
import { changedNothing, isConflict, isOutage } from '../infra/postgres/database-errors.js';
import { UNKNOWN_FOR_MS } from '../infra/postgres/transact.js';
import { CLAIM_MS } from '../infra/redis/gate.js';
import { warnSparingly } from '../infra/telemetry/log.js';
import { defineEnum } from './enums.js';

/** Each text is both the code's description in the schema and the refusal's message. */
const MESSAGES = {
  NOT_OPEN: 'The sale has not started, is paused or has ended.',
  NOT_ELIGIBLE: 'This presale is not open to this buyer.',
  INVALID_TOKEN:
    'The purchase token has expired, or it is for another buyer, sale or turn, or for other order lines.',
  INVALID_CHALLENGE: 'The challenge is missing, used or expired, or it belongs to another buyer.',
  WRONG_ANSWER: 'The answer is wrong, and the challenge cannot be used again.',
  TOO_FAST: "The answer came before the challenge's notBefore.",
  ALL_HELD: 'Too few units are free now, but unpaid orders may still release some.',
  SOLD_OUT: 'Too few units are left.',
  LIMIT_REACHED:
    "The order would exceed the sale's limit per buyer, or the buyer has left too many orders unpaid.",
  INSUFFICIENT_BALANCE: 'The balance of the wallet is too low.',
  KEY_REUSED: 'The idempotency key was already used for a successful call with different input.',
  ORDER_CLOSED: 'The order is not in a state that allows this.',
  TURN_UNDER_WAY:
    'The buyer already has a turn, for other order lines. They can order those, or leave the fair line.',
  RATE_LIMITED: 'Too many calls. Try again after retryAfterMs.',
  BLOCKED: 'The shop has blocked this buyer or their network from buying.',
  UNAVAILABLE: 'The server is overloaded, is starting or cannot reach a store. Try again after retryAfterMs.',
  OUTCOME_UNKNOWN: 'The attempt may or may not have taken effect. Repeat it after retryAfterMs to find out.',
};

export const RefusalCode = defineEnum('RefusalCode', 'Why a request was refused.', MESSAGES);
export type RefusalCode = keyof typeof RefusalCode;

@ObjectType({
  description:
    'An expected refusal. With any code but OUTCOME_UNKNOWN, this attempt bought and charged nothing.',
})
export class Refusal {
  @Field(() => RefusalCode, { description: 'The reason, for programs.' })
  readonly code: RefusalCode;

  @Field(() => String, { description: 'The reason, in English, for developers.' })
  readonly message: string;

  @Field(() => Int, {
    nullable: true,
    description: 'How long to wait before repeating the call. Null if waiting does not help.',
  })
  readonly retryAfterMs: number | null;

  constructor(code: RefusalCode, retryAfterMs?: number, message = MESSAGES[code]) {
    this.code = code;
    this.message = message;
    this.retryAfterMs =
      retryAfterMs === undefined ? null : Math.min(Math.max(Math.ceil(retryAfterMs), 1), 2 ** 31 - 1);
  }
}

/** Has random jitter, so that callers who were refused together do not retry together. */
export const retrySoonMs = (): number => 250 + Math.floor(Math.random() * 500);

/** The result for a batch entry after its auto-commit statement failed. `leftMs` is the time until its deadline. */
export function outcomeOfFailure(error: unknown, leftMs: number): Refusal | 'wait' | Error {
  if (changedNothing(error)) return isConflict(error) ? 'wait' : (error as Error);
  warnSparingly('The outcome of a commit is unknown', error);
  return new Refusal('OUTCOME_UNKNOWN', leftMs);
}

/** For fields that return a Refusal. Converts an outage into a refusal, and rethrows any other error. */
export function refuseOutage(error: unknown): Refusal {
  if (!isOutage(error)) throw error;
  // A statement that is still on its way can take effect until its request's deadline.
  if (error instanceof OutcomeUnknown)
    return new Refusal('OUTCOME_UNKNOWN', Math.max(UNKNOWN_FOR_MS, CLAIM_MS));
  warnSparingly('Refusing requests as UNAVAILABLE', error);
  return new Refusal('UNAVAILABLE', retrySoonMs());
}
