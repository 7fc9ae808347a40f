import { Field, ID, ObjectType } from 'type-graphql';
import { defineEnum } from '../../api/enums.js';
import { DateTime, Money } from '../../api/scalars.js';

export const PaymentOutcome = defineEnum('PaymentOutcome', 'What happened to a payment.', {
  APPLIED: 'It paid for the order.',
  OWED_BACK: 'Too late, a second payment, or the wrong amount: the shop must give it back.',
});

export const OwedBackReason = defineEnum('OwedBackReason', 'Why a payment could not be applied.', {
  ALREADY_PAID: 'Another payment, or the wallet, had paid for the order.',
  CANCELLED: 'The order had been cancelled.',
  BUYER_ERASED: 'The order had expired, and its buyer has been erased since.',
  BUYER_BLOCKED: 'The order had expired, and its buyer is blocked.',
  WALLET_ERASED: "It is a refund of a wallet payment, and the wallet's owner has been erased.",
  WRONG_AMOUNT: "The amount or the currency is not the order's.",
  TOO_LATE: "The order had expired, and the stock, the buyer's limit or a fair line no longer allowed it.",
});

@ObjectType({ description: "Money that the shop's own provider took." })
export class OrderPayment {
  @Field(() => ID, { description: 'Made by Flashgate.' })
  id!: string;

  @Field(() => String, {
    description: "The provider's own id for the payment. For WALLET_ERASED, Flashgate makes one.",
  })
  reference!: string;

  @Field(() => String, { description: 'ISO 4217.' })
  currency!: string;

  @Field(() => Money, { description: "What was paid for the order's lines." })
  amount!: number;

  @Field(() => Money, { description: 'Tax and shipping that the shop charged on top.' })
  extraAmount!: number;

  @Field(() => PaymentOutcome, { description: 'Decided once, when the payment is first confirmed.' })
  outcome!: keyof typeof PaymentOutcome;

  @Field(() => OwedBackReason, { nullable: true, description: 'Set when OWED_BACK.' })
  reason!: keyof typeof OwedBackReason | null;

  @Field(() => DateTime, { description: 'When Flashgate was told of it.' })
  receivedAt!: number;

  @Field(() => DateTime, {
    nullable: true,
    description: 'When the shop said that it had given the money back.',
  })
  settledAt!: number | null;
}
