import { Field, ObjectType } from 'type-graphql';
import { defineEnum } from '../api/enums.js';
import { DateTime } from '../api/scalars.js';

export const AccessState = defineEnum(
  'AccessState',
  'Whether a buyer may try to buy. A pause leaves it as it is.',
  {
    WAITING_FOR_START: 'The sale has not started.',
    GRANTED: 'The buyer has a token.',
    NOT_ELIGIBLE: 'The sale is a presale that is not open to this buyer.',
    ENDED: 'The sale is over.',
  },
);

@ObjectType({ description: "One buyer's way into one sale." })
export class PurchaseAccess {
  @Field(() => AccessState, { description: 'Where the buyer stands.' })
  state!: keyof typeof AccessState;

  @Field(() => String, {
    nullable: true,
    description: 'Set only when GRANTED. Good for this buyer and this sale alone.',
  })
  token!: string | null;

  @Field(() => DateTime, {
    nullable: true,
    description: 'When the token stops working. A subscriber is sent a new one before then.',
  })
  expiresAt!: number | null;
}
