import { createUnionType, Field, ID, Int, ObjectType } from 'type-graphql';
import { Refusal } from '../../api/refusal.js';
import { DateTime } from '../../api/scalars.js';
import { ChallengeKind } from '../catalog/index.js';

@ObjectType({
  description: 'A challenge for one buyer in one sale. A wrong answer or an order uses it up.',
})
export class Challenge {
  @Field(() => ID, { description: "Goes in the purchase's challengeId." })
  id!: string;

  @Field(() => ChallengeKind, { description: 'With NONE there is nothing to answer.' })
  kind!: keyof typeof ChallengeKind;

  @Field(() => String, { description: 'What to ask the buyer.' })
  prompt!: string;

  @Field(() => [String], {
    nullable: true,
    description: 'For a multiple-choice quiz. The answer is the text of the choice.',
  })
  choices?: string[];

  @Field(() => String, { nullable: true, description: 'For a captcha: a PNG as a data URL.' })
  image?: string;

  @Field(() => String, {
    nullable: true,
    description:
      'For PROOF_OF_WORK: an ALTCHA challenge as JSON. The answer is the base64 of the JSON `{challenge, solution}`.',
  })
  proofOfWork?: string;

  @Field(() => String, {
    nullable: true,
    description: "For TURNSTILE and HCAPTCHA: what their widget needs. The answer is the widget's token.",
  })
  siteKey?: string;

  @Field(() => String, {
    nullable: true,
    description:
      "For TURNSTILE: the widget's `cData` option. A token that was made without it is a wrong answer.",
  })
  cData?: string;

  @Field(() => DateTime, { description: 'An answer before this instant is refused with TOO_FAST.' })
  notBefore!: number;

  @Field(() => Int, {
    description: 'The time from this reply to notBefore, for clients whose clock may be wrong.',
  })
  waitMs!: number;

  @Field(() => DateTime, { description: 'An answer from this instant on is refused with INVALID_CHALLENGE.' })
  expiresAt!: number;
}

export const ChallengeResult = createUnionType({
  name: 'ChallengeResult',
  description: 'A challenge, or why there is none.',
  types: () => [Challenge, Refusal] as const,
});
