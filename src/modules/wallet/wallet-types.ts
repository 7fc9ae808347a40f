import { createUnionType, Field, ID, InputType, Int, ObjectType } from 'type-graphql';
import { defineEnum } from '../../api/enums.js';
import { PageOf } from '../../api/paging.js';
import { Refusal } from '../../api/refusal.js';
import { DateTime, Money } from '../../api/scalars.js';

@ObjectType({ description: "One buyer's money in one currency. Every buyer has one, which starts empty." })
export class Wallet {
  @Field(() => ID, { description: "The `sub` of the buyer's JWT." })
  buyerId!: string;

  @Field(() => String, { description: 'ISO 4217.' })
  currency!: string;

  @Field(() => Money, { description: 'Never below zero.' })
  balance!: number;
}

export const WalletResult = createUnionType({
  name: 'WalletResult',
  description: 'A wallet after a change, or why it did not change.',
  types: () => [Wallet, Refusal] as const,
});

export const LedgerKind = defineEnum('LedgerKind', 'Why a balance changed.', {
  CREDIT: 'The shop put money in.',
  DEBIT: 'The shop took money out.',
  PAYMENT: 'Money went out, for an order.',
  REFUND: 'Money came back, for an order.',
});

@ObjectType({ description: 'One change to a balance. Entries are never changed or removed.' })
export class LedgerEntry {
  @Field(() => Int, { description: "1 for the wallet's first entry, 2 for the next, and so on." })
  number!: number;

  @Field(() => LedgerKind, { description: 'Why, and so in which direction.' })
  kind!: keyof typeof LedgerKind;

  @Field(() => Money, { description: 'How much went in or out.' })
  amount!: number;

  @Field(() => Money, { description: 'The balance after this change.' })
  balanceAfter!: number;

  @Field(() => ID, { nullable: true, description: 'For a PAYMENT or REFUND.' })
  orderId!: string | null;

  @Field(() => String, {
    nullable: true,
    description: "For a CREDIT or DEBIT: the shop's key. Only the admin sees it.",
  })
  idempotencyKey!: string | null;

  @Field(() => DateTime, { description: 'When.' })
  createdAt!: Date;
}

@ObjectType({ description: "One page of a wallet's ledger." })
export class LedgerPage extends PageOf(LedgerEntry) {}

@InputType({ description: 'Money to put into a wallet or take out of it.' })
export class WalletChangeInput {
  @Field(() => ID, { description: "The `sub` of the buyer's JWT." })
  buyerId!: string;

  @Field(() => String, { description: 'ISO 4217, in any case.' })
  currency!: string;

  @Field(() => Money, { description: 'More than 0.' })
  amount!: number;

  @Field(() => String, {
    description: 'Chosen by the caller; scoped to the wallet. A refusal does not use it up.',
  })
  idempotencyKey!: string;
}
