import { Field, ID, Int, ObjectType } from 'type-graphql';
import { defineEnum } from '../../api/enums.js';
import { DateTime } from '../../api/scalars.js';
import { Challenge } from './challenge-types.js';

export const AccessState = defineEnum(
  'AccessState',
  'Whether a buyer may try to buy. A pause leaves it as it is.',
  {
    WAITING_FOR_START: 'The sale has not started.',
    NOT_IN_LINE: 'The sale has a fair line, which the buyer has not joined, or has left.',
    IN_LINE: 'Waiting for a turn.',
    GRANTED: 'The buyer has a token.',
    TURN_USED: 'The buyer ordered in their turn.',
    TURN_MISSED: 'The turn expired. Joining again gives a place at the end.',
    SOLD_OUT: 'In line for units that are sold out. The place is kept, in case some come back.',
    NOT_ELIGIBLE: 'The sale is a presale that is not open to this buyer.',
    ENDED: 'The sale is over.',
  },
);

@ObjectType({ description: 'Some units of one item, that a buyer is in line for.' })
class WantedLine {
  @Field(() => ID, { description: 'The SaleItem.' })
  itemId!: string;

  @Field(() => Int, { description: 'Units wanted.' })
  quantity!: number;
}

@ObjectType({ description: 'Whether one buyer may buy in one sale, and their purchase token.' })
export class PurchaseAccess {
  @Field(() => AccessState, { description: 'The state of this buyer.' })
  state!: keyof typeof AccessState;

  @Field(() => String, {
    nullable: true,
    description: 'Set only when GRANTED. Valid only for this buyer and this sale.',
  })
  token!: string | null;

  @Field(() => DateTime, {
    nullable: true,
    description: 'When the token stops working. A FIRST_COME subscriber is sent a new one before then.',
  })
  expiresAt!: number | null;

  @Field(() => Challenge, {
    nullable: true,
    description:
      "A new challenge, with a subscription's first token and with each query's token. Selecting it counts as a call of requestChallenge. Null if the sale has no challenge or has a fair line, and if that call would be refused or slow.",
  })
  challenge?: Challenge | null;

  @Field(() => Int, {
    nullable: true,
    description: 'When IN_LINE: the place among those waiting for the same item; 1 is next.',
  })
  position?: number | null;

  @Field(() => Int, {
    nullable: true,
    description:
      'When IN_LINE: units of the wanted item that nobody has ordered yet. Null where the sale hides its counts.',
  })
  unitsLeft?: number | null;

  @Field(() => [WantedLine], {
    nullable: true,
    description: 'What the buyer last joined the fair line for. A purchase must have exactly these lines.',
  })
  lines?: WantedLine[] | null;

  @Field(() => ID, { nullable: true, description: "The buyer's own ticket, to look for in the draw." })
  ticket?: string | null;
}
