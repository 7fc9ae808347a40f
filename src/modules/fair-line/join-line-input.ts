import { Field, ID, InputType } from 'type-graphql';
import { LineInput } from '../inventory/index.js';

@InputType({ description: 'A request for a place in a fair line.' })
export class JoinLineInput {
  @Field(() => ID, { description: "The sale's id." })
  saleId!: string;

  @Field(() => [LineInput], {
    description: 'What the buyer wants. Their turn comes when these units can be set aside for them.',
  })
  lines!: LineInput[];

  @Field(() => ID, {
    nullable: true,
    description: 'From requestChallenge. A buyer who is in line already needs none.',
  })
  challengeId?: string | null;

  @Field(() => String, { nullable: true, description: 'As the buyer typed or chose it.' })
  answer?: string | null;
}
