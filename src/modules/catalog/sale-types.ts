import { Field, ID, InputType, Int, ObjectType } from 'type-graphql';
import { defineEnum } from '../../api/enums.js';
import { PageOf } from '../../api/paging.js';
import { DateTime, Money } from '../../api/scalars.js';
import { Product } from './product-types.js';
import { settingFields } from './sale-settings.js';

export const SalePhase = defineEnum('SalePhase', 'Where a sale is in its life.', {
  DRAFT: 'Not published. Only the admin sees it, and it does not open.',
  SCHEDULED: 'Counting down to startsAt.',
  OPEN: 'Taking orders.',
  PAUSED: 'Stopped by the admin, who can resume it.',
  ENDED: 'Past endsAt.',
});

export const Availability = defineEnum('Availability', 'Whether a unit can be bought.', {
  AVAILABLE: 'At least one unit is free.',
  ALL_HELD: 'None is free, but unpaid orders or turns may still give some back.',
  SOLD_OUT: 'None is free, and none is in an unpaid order or a turn.',
});

export const Admission = defineEnum('Admission', 'How buyers get their purchase tokens.', {
  FIRST_COME: 'Every buyer gets a token at the start.',
  FAIR_LINE: 'Buyers in line at the start are shuffled, and get tokens only as stock allows.',
});

export const Checkout = defineEnum('Checkout', 'When a buyer pays.', {
  HOLD_THEN_PAY: 'Ordering takes the stock; the buyer then has holdSeconds to pay.',
  PAY_FROM_WALLET: 'Paying takes the stock: the order and the wallet debit happen together or not at all.',
});

export const ChallengeKind = defineEnum('ChallengeKind', 'What a buyer must answer in order to buy.', {
  NONE: 'Nothing.',
  QUIZ: "A question from the sale's bank.",
  CAPTCHA: 'The characters in a picture.',
  PROOF_OF_WORK: 'An ALTCHA puzzle, which the browser solves by itself.',
  TURNSTILE: "Cloudflare's hosted check.",
  HCAPTCHA: "hCaptcha's hosted check.",
});
export type ChallengeKind = keyof typeof ChallengeKind;

@ObjectType({
  description: 'One thing to buy, with its own price and stock: a size, a colour, a ticket tier.',
})
export class SaleItem {
  @Field(() => ID, { description: 'What a purchase names in its lines.' })
  id!: string;

  @Field(() => String, { description: "The shop's own code for it, unique within the sale." })
  sku!: string;

  @Field(() => String, {
    nullable: true,
    description: 'What distinguishes it from the other items, such as "EU 42".',
  })
  label!: string | null;

  @Field(() => Product, { description: 'What it is.' })
  product!: Product;

  @Field(() => Money, { description: "For one unit, in the sale's currency." })
  price!: number;

  @Field(() => Int, {
    nullable: true,
    description: 'All units, free or not. Null where the sale hides its counts.',
  })
  stock!: number | null;

  @Field(() => Int, {
    nullable: true,
    description: 'Units that nobody holds, at most a second old. Null where the sale hides its counts.',
  })
  remaining!: number | null;

  @Field(() => Availability, { description: 'Shown even where the sale hides its counts.' })
  availability!: keyof typeof Availability;
}

const PRESALE =
  'Limits a sale to the buyers on its list, and those whose JWT has the claim, if one is given.';

@ObjectType({ description: PRESALE })
@InputType('PresaleInput', { description: PRESALE })
export class PresaleRule {
  @Field(() => String, { nullable: true, description: 'The name of a JWT claim, such as "tier".' })
  claim?: string | null;

  @Field(() => [String], {
    nullable: true,
    description:
      'The claim must equal or contain one of these, in any JSON type. Leave out to accept any value except false, 0 or empty.',
  })
  values?: string[] | null;
}

@ObjectType({ description: 'Items offered for a set time.' })
export class Sale extends settingFields('Sale') {
  @Field(() => ID, { description: 'Made by Flashgate.' })
  id!: string;

  @Field(() => String, { description: 'The title that buyers see.' })
  title!: string;

  @Field(() => SalePhase, { description: "By the server's clock." })
  phase!: keyof typeof SalePhase;

  @Field(() => Boolean, { description: 'False for a draft.' })
  published!: boolean;

  @Field(() => DateTime, { description: 'When tokens are given out.' })
  startsAt!: number;

  @Field(() => DateTime, { description: 'When orders stop.' })
  endsAt!: number;

  @Field(() => DateTime, { nullable: true, description: 'When the pause began, until the sale is resumed.' })
  pausedAt!: number | null;

  @Field(() => String, { description: 'ISO 4217.' })
  currency!: string;

  @Field(() => Admission, { description: 'How buyers get their tokens.' })
  admission!: keyof typeof Admission;

  @Field(() => String, {
    nullable: true,
    description: "With FAIR_LINE: the SHA-256 of the draw's seed, in hex.",
  })
  seedHash!: string | null;

  @Field(() => Checkout, { description: 'When buyers pay.' })
  checkout!: keyof typeof Checkout;

  @Field(() => ChallengeKind, { description: 'What buyers must answer.' })
  challenge!: keyof typeof ChallengeKind;

  @Field(() => Boolean, { description: 'Whether only some buyers may enter. See purchaseAccess.' })
  isPresale!: boolean;

  @Field(() => PresaleRule, {
    nullable: true,
    description: 'Who may enter, besides those on its list. Only the admin sees it.',
  })
  presale!: PresaleRule | null;

  @Field(() => [SaleItem], { description: 'In the order that the admin gave.' })
  items!: SaleItem[];
}

@ObjectType({ description: 'One page of sales.' })
export class SalePage extends PageOf(Sale) {}

@ObjectType({ description: "A sale, with the server's time to count down by." })
export class SaleUpdate {
  @Field(() => DateTime, { description: 'When this update was sent.' })
  serverTime!: number;

  @Field(() => Sale, { description: 'As the public sees it.' })
  sale!: Sale;
}

@ObjectType({ description: 'A quiz question with its answers, for the admin.' })
export class Question {
  @Field(() => String, { description: 'What the buyer is asked.' })
  prompt!: string;

  @Field(() => [String], { description: 'Any one of these is right.' })
  answers!: string[];

  @Field(() => [String], { nullable: true, description: 'Null for a free-text question.' })
  choices!: string[] | null;
}
