import { Field, ID, InputType } from 'type-graphql';
import { z } from 'zod';
import { checked, idempotencyKey, text } from '../../api/input.js';
import { answeredRules } from '../challenges/index.js';
import { LineInput, linesRule } from '../inventory/index.js';

@InputType({ description: 'One attempt to buy.' })
export class PurchaseInput {
  @Field(() => ID, { description: "The sale's id." })
  saleId!: string;

  @Field(() => String, { description: 'From purchaseAccess.' })
  token!: string;

  @Field(() => [LineInput], { description: 'At least one line, and each item once.' })
  lines!: LineInput[];

  @Field(() => ID, {
    nullable: true,
    description: "From requestChallenge, unless the sale's challenge is NONE or it has a line.",
  })
  challengeId?: string | null;

  @Field(() => String, { nullable: true, description: 'As the buyer typed or chose it.' })
  answer?: string | null;

  @Field(() => String, {
    description:
      'Chosen by the client; scoped to the buyer and the sale; at most 200 characters. A refusal does not use it up.',
  })
  idempotencyKey!: string;
}

const inputRule = z.compile(
  z.object({ token: text(200), lines: linesRule, ...answeredRules, idempotencyKey }),
);

export function checkInput(input: PurchaseInput): void {
  checked('input', inputRule, input);
}
