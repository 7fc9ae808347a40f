import { Field, Int, ObjectType } from 'type-graphql';
import { OutcomeUnknown } from '../infra/errors.js';
import { changedNothing, isConflict, isOutage } from '../infra/postgres/database-errors.js';
import { UNKNOWN_FOR_MS } from '../infra/postgres/transact.js';
import { warnSparingly } from '../infra/telemetry/log.js';
import { defineEnum } from './enums.js';

/** Each text is both the code's description in the schema and the refusal's message. */
const MESSAGES = {
  NOT_OPEN: 'The sale has not started, is paused or has ended.',
  NOT_ELIGIBLE: 'This presale is not open to this buyer.',
  INVALID_TOKEN:
    'The purchase token has expired, or is not for this buyer and sale, or for their turn and its lines.',
  INVALID_CHALLENGE: "The challenge is missing, spent, expired or somebody else's.",
  WRONG_ANSWER: 'The answer is wrong, and the challenge is now spent.',
  TOO_FAST: "The answer came before the challenge's notBefore.",
  ALL_HELD: 'Too few units are free now, but unpaid orders may still give some back.',
  SOLD_OUT: 'Too few units are left.',
  LIMIT_REACHED:
    "This would take the buyer past the sale's limit on units, or they have left too many orders unpaid.",
  INSUFFICIENT_BALANCE: 'The wallet holds too little.',
  KEY_REUSED: 'The idempotency key already succeeded with other input.',
  ORDER_CLOSED: 'The order is not in a state that allows this.',
  TURN_UNDER_WAY: 'The buyer has their turn, for other lines. They can order those, or leave the line.',
  RATE_LIMITED: 'Too many calls. Try again after retryAfterMs.',
  BLOCKED: 'The shop has barred this buyer, or their network, from buying.',
  UNAVAILABLE: 'Overloaded, warming up or cut off from a store. Try again after retryAfterMs.',
  OUTCOME_UNKNOWN: 'The attempt may or may not have taken effect. Repeat it after retryAfterMs to find out.',
};

export const RefusalCode = defineEnum('RefusalCode', 'Why a request was refused.', MESSAGES);
export type RefusalCode = keyof typeof RefusalCode;

@ObjectType({
  description: 'An expected no. With any code but OUTCOME_UNKNOWN, this attempt bought and charged nothing.',
})
export class Refusal {
  @Field(() => RefusalCode, { description: 'The reason, for programs.' })
  readonly code: RefusalCode;

  @Field(() => String, { description: 'The reason, in English, for developers.' })
  readonly message: string;

  @Field(() => Int, {
    nullable: true,
    description: 'Where waiting helps: how long to wait before repeating the call.',
  })
  readonly retryAfterMs: number | null;

  constructor(code: RefusalCode, retryAfterMs?: number, message = MESSAGES[code]) {
    this.code = code;
    this.message = message;
    this.retryAfterMs =
      retryAfterMs === undefined ? null : Math.min(Math.max(Math.ceil(retryAfterMs), 1), 2 ** 31 - 1);
  }
}

/** Jittered, so that a crowd which was turned away together does not come back together. */
export const retrySoonMs = (): number => 250 + Math.floor(Math.random() * 500);

/** What the failure of a statement that commits by itself means for an entry whose deadline is `leftMs` away. */
export function outcomeOfFailure(error: unknown, leftMs: number): Refusal | 'wait' | Error {
  if (changedNothing(error)) return isConflict(error) ? 'wait' : (error as Error);
  warnSparingly('The outcome of a commit is unknown', error);
  return new Refusal('OUTCOME_UNKNOWN', leftMs);
}

/** For fields that return a Refusal: an outage is an expected no, and any other error goes on. */
export function refuseOutage(error: unknown): Refusal {
  if (!isOutage(error)) throw error;
  if (error instanceof OutcomeUnknown) return new Refusal('OUTCOME_UNKNOWN', UNKNOWN_FOR_MS);
  warnSparingly('Refusing requests as UNAVAILABLE', error);
  return new Refusal('UNAVAILABLE', retrySoonMs());
}
