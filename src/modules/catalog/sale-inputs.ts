import { Field, ID, InputType, Int } from 'type-graphql';
import { DateTime, Money } from '../../api/scalars.js';
import { DEFAULT_ABANDONED_HOLDS } from './sale-rules.js';
import { Admission, ChallengeKind, Checkout, PresaleRule } from './sale-types.js';

@InputType({ description: 'One thing to sell.' })
export class SaleItemInput {
  @Field(() => ID, { description: 'From createProduct. Several items may share one.' })
  productId!: string;

  @Field(() => String, {
    description: 'Unique within the sale; at most 100 characters. Spaces around it are dropped.',
  })
  sku!: string;

  @Field(() => String, {
    nullable: true,
    description: 'What distinguishes it from the other items; at most 200 characters.',
  })
  label?: string | null;

  @Field(() => Money, { description: 'For one unit.' })
  price!: number;

  @Field(() => Int, { description: 'Units to sell, 0 or more.' })
  stock!: number;
}

@InputType({ description: 'A question for the quiz.' })
export class QuestionInput {
  @Field(() => String, { description: 'What the buyer is asked; at most 1,000 characters.' })
  prompt!: string;

  @Field(() => [String], {
    description: 'Any one of these is right, in any case, width or spacing. At most 20.',
  })
  answers!: string[];

  @Field(() => [String], {
    nullable: true,
    description: 'For multiple choice: 2 to 20, which buyers see shuffled.',
  })
  choices?: string[] | null;
}

@InputType({ description: 'A new sale.' })
export class SaleInput {
  @Field(() => String, { description: 'At most 200 characters.' })
  title!: string;

  @Field(() => Boolean, {
    defaultValue: true,
    description: 'False makes a draft, which only the admin sees.',
  })
  published!: boolean;

  @Field(() => Boolean, {
    defaultValue: false,
    description: 'If true, the public sees only availability, and no numbers.',
  })
  hideCounts!: boolean;

  @Field(() => Boolean, {
    defaultValue: false,
    description:
      'For `flashgate rehearse`. Real buyers cannot enter. The sale is in no list and sends no webhooks, and **its orders are deleted** when it ends.',
  })
  isRehearsal!: boolean;

  @Field(() => DateTime, { description: 'May be in the past, which opens the sale at once.' })
  startsAt!: Date;

  @Field(() => DateTime, { description: 'After startsAt.' })
  endsAt!: Date;

  @Field(() => String, { description: 'ISO 4217, in any case.' })
  currency!: string;

  @Field(() => [SaleItemInput], { description: '1 to 100 items.' })
  items!: SaleItemInput[];

  @Field(() => Int, {
    defaultValue: 1,
    description: "Units across all of the sale's items, counting held and paid orders.",
  })
  limitPerBuyer!: number;

  @Field(() => Checkout, { defaultValue: Checkout.HOLD_THEN_PAY, description: 'When buyers pay.' })
  checkout!: keyof typeof Checkout;

  @Field(() => Int, {
    defaultValue: 900,
    description: 'The time from a new order to its payBy; at most 30 days.',
  })
  holdSeconds!: number;

  @Field(() => Int, {
    defaultValue: DEFAULT_ABANDONED_HOLDS,
    description:
      'How many unpaid orders one buyer or person may cancel or let expire. After that, they get LIMIT_REACHED.',
  })
  maxAbandonedHolds!: number;

  @Field(() => Admission, { defaultValue: Admission.FIRST_COME, description: 'How buyers get their tokens.' })
  admission!: keyof typeof Admission;

  @Field(() => Int, {
    defaultValue: 120,
    description: 'With FAIR_LINE: how long an admitted buyer has to order; at most 30 days.',
  })
  turnSeconds!: number;

  @Field(() => Int, {
    nullable: true,
    description: 'With FAIR_LINE: the most turns that start in a second. Leave out for no cap.',
  })
  turnsPerSecond?: number | null;

  @Field(() => ChallengeKind, {
    defaultValue: ChallengeKind.CAPTCHA,
    description: 'What buyers must answer.',
  })
  challenge!: keyof typeof ChallengeKind;

  @Field(() => Boolean, {
    defaultValue: false,
    description: 'Lets any buyer choose PROOF_OF_WORK instead. This helps blind buyers, but also scripts.',
  })
  allowProofOfWork!: boolean;

  @Field(() => PresaleRule, {
    nullable: true,
    description: 'Leave out for a sale that is open to all. `{}` admits only the buyers on its list.',
  })
  presale?: PresaleRule | null;

  @Field(() => [QuestionInput], {
    nullable: true,
    description: 'The questions that QUIZ chooses from; at most 2,000.',
  })
  questions?: QuestionInput[] | null;

  @Field(() => Int, {
    defaultValue: 2000,
    description: 'The least time between getting a challenge and answering it; at most 60,000.',
  })
  minAnswerMs!: number;

  @Field(() => Int, {
    defaultValue: 3000,
    description:
      'Each buyer waits a random extra time, up to this much. Asking again does not change it. At most 60,000.',
  })
  answerSpreadMs!: number;
}

@InputType({
  description: 'Changes to a sale, under the rules of SaleInput. What is left out stays as it is.',
})
export class SaleChanges {
  @Field(() => String, { nullable: true, description: 'May change at any time.' })
  title?: string;

  @Field(() => Boolean, {
    nullable: true,
    description: 'True publishes a draft. Fixed once the sale is open.',
  })
  published?: boolean;

  @Field(() => Boolean, { nullable: true, description: 'May change at any time.' })
  hideCounts?: boolean;

  @Field(() => DateTime, { nullable: true, description: 'Fixed once the sale is open.' })
  startsAt?: Date;

  @Field(() => DateTime, {
    nullable: true,
    description: 'Once open, only to a time in the future. Fixed once ended.',
  })
  endsAt?: Date;

  @Field(() => String, { nullable: true, description: 'Fixed once the sale is open.' })
  currency?: string;

  @Field(() => [SaleItemInput], {
    nullable: true,
    description:
      'The whole list; a SKU that stays keeps its id. Once open, only labels and their order may change.',
  })
  items?: SaleItemInput[];

  @Field(() => Int, {
    nullable: true,
    description: 'Once the sale is open, or anyone has joined its fair line, it can only rise.',
  })
  limitPerBuyer?: number;

  @Field(() => Checkout, { nullable: true, description: 'Fixed once the sale is open.' })
  checkout?: keyof typeof Checkout;

  @Field(() => Int, { nullable: true, description: 'Applies to later orders.' })
  holdSeconds?: number;

  @Field(() => Int, { nullable: true, description: 'May change at any time.' })
  maxAbandonedHolds?: number;

  @Field(() => Admission, {
    nullable: true,
    description: 'Fixed once the sale is open, or anyone has joined its fair line.',
  })
  admission?: keyof typeof Admission;

  @Field(() => Int, { nullable: true, description: 'Applies to later turns.' })
  turnSeconds?: number;

  @Field(() => Int, { nullable: true, description: 'May change at any time. Null lifts the cap.' })
  turnsPerSecond?: number | null;

  @Field(() => ChallengeKind, {
    nullable: true,
    description: 'A change invalidates the challenges that were already issued.',
  })
  challenge?: keyof typeof ChallengeKind;

  @Field(() => Boolean, { nullable: true, description: 'Applies to later challenges.' })
  allowProofOfWork?: boolean;

  @Field(() => PresaleRule, {
    nullable: true,
    description: 'May change at any time. Null opens the sale to all.',
  })
  presale?: PresaleRule | null;

  @Field(() => [QuestionInput], {
    nullable: true,
    description: 'All of the questions. Invalidates the challenges that were already issued.',
  })
  questions?: QuestionInput[] | null;

  @Field(() => Int, { nullable: true, description: 'Applies to later challenges.' })
  minAnswerMs?: number;

  @Field(() => Int, { nullable: true, description: 'Applies to later challenges.' })
  answerSpreadMs?: number;
}
