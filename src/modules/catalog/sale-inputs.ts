import { Field, ID, InputType, Int } from 'type-graphql';
import { DateTime, Money } from '../../api/scalars.js';
import { type SaleSettings, settingFields } from './sale-settings.js';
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
export class SaleInput extends settingFields('SaleInput') {
  @Field(() => String, { description: 'At most 200 characters.' })
  title!: string;

  @Field(() => Boolean, {
    defaultValue: true,
    description: 'False makes a draft, which only the admin sees.',
  })
  published!: boolean;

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

  @Field(() => Checkout, { defaultValue: Checkout.HOLD_THEN_PAY, description: 'When buyers pay.' })
  checkout!: keyof typeof Checkout;

  @Field(() => Admission, { defaultValue: Admission.FIRST_COME, description: 'How buyers get their tokens.' })
  admission!: keyof typeof Admission;

  @Field(() => ChallengeKind, {
    defaultValue: ChallengeKind.CAPTCHA,
    description: 'What buyers must answer.',
  })
  challenge!: keyof typeof ChallengeKind;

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
}

@InputType({
  description: 'Changes to a sale, under the rules of SaleInput. What is left out stays as it is.',
})
export class SaleChanges extends settingFields<Partial<SaleSettings>>('SaleChanges') {
  @Field(() => String, { nullable: true, description: 'May change at any time.' })
  title?: string;

  @Field(() => Boolean, {
    nullable: true,
    description: 'True publishes a draft. Fixed once the sale is open.',
  })
  published?: boolean;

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

  @Field(() => Checkout, { nullable: true, description: 'Fixed once the sale is open.' })
  checkout?: keyof typeof Checkout;

  @Field(() => Admission, {
    nullable: true,
    description: 'Fixed once the sale is open, or anyone has joined its fair line.',
  })
  admission?: keyof typeof Admission;

  @Field(() => ChallengeKind, {
    nullable: true,
    description: 'A change invalidates the challenges that were already issued.',
  })
  challenge?: keyof typeof ChallengeKind;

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
}
