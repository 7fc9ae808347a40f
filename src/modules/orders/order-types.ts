import { createUnionType, Field, ID, Int, ObjectType } from 'type-graphql';
import { defineEnum } from '../../api/enums.js';
import { PageOf } from '../../api/paging.js';
import { Refusal } from '../../api/refusal.js';
import { DateTime, Money } from '../../api/scalars.js';
import type { Address } from './address.js';
import { OrderPayment } from './order-payment.js';

export const OrderStatus = defineEnum('OrderStatus', 'Where an order is in its life.', {
  HELD: "The units are the buyer's, and not yet paid for.",
  PAID: 'Paid for, or free. Some of its units, but not all, may have been refunded.',
  EXPIRED: 'Not paid in time, so its units went back on sale. A late payment can still make it PAID.',
  CANCELLED: 'Given up before payment, so its units went back on sale.',
  REFUNDED: 'Paid for, and then refunded in full.',
});

export const ORDER_EVENTS = {
  ORDER_CREATED: 'A purchase succeeded.',
  ORDER_PAID: 'It was paid for, in time or late, or it is free.',
  ORDER_EXPIRED: 'Its deadline passed.',
  ORDER_CANCELLED: 'The buyer or the shop gave it up.',
  ORDER_HOLD_EXTENDED: 'Its payBy moved, at the request of the shop or after a pause or an outage.',
  ORDER_ADDRESS_CHANGED: 'It was given another address.',
  ORDER_FULFILLED: 'The shop marked it as sent.',
  ORDER_PARTLY_REFUNDED: 'Some of its units were refunded.',
  ORDER_REFUNDED: 'The last of its units were refunded.',
  ORDER_ADDRESS_ERASED: "Its address was erased with the buyer's other personal data.",
  PAYMENT_APPLIED: 'Tax or shipping was paid for a free order, which was PAID already.',
  PAYMENT_OWED_BACK: 'A payment could not be applied, or the wallet for a refund had been erased.',
  PAYMENT_SETTLED: 'The shop gave such a payment back.',
};
export const OrderEventType = defineEnum(
  'OrderEventType',
  'What can happen to an order. Each is also a webhook.',
  ORDER_EVENTS,
);
export type OrderEventType = keyof typeof OrderEventType;

export const Actor = defineEnum('Actor', 'Who did something.', {
  BUYER: "The order's buyer.",
  ADMIN: 'The shop.',
  SYSTEM: 'Flashgate, because time passed.',
});
export type Actor = keyof typeof Actor;

@ObjectType({ description: 'One thing that happened to an order.' })
export class HistoryEntry {
  @Field(() => OrderEventType, { description: 'What happened.' })
  event!: OrderEventType;

  @Field(() => Actor, { description: 'Who did it.' })
  actor!: Actor;

  @Field(() => DateTime, { description: 'When.' })
  at!: number;

  @Field(() => Int, { description: "The order's version afterwards." })
  version!: number;

  @Field(() => OrderStatus, { description: "The order's status afterwards." })
  status!: keyof typeof OrderStatus;

  @Field(() => ID, { nullable: true, description: "The provider's payment that it concerns." })
  paymentId?: string;
}

@ObjectType({ description: 'Some refunded units of one item.' })
export class RefundLine {
  @Field(() => ID, { description: 'The SaleItem.' })
  itemId!: string;

  @Field(() => Int, { description: 'Units refunded.' })
  quantity!: number;
}

@ObjectType({ description: "Money given back for some or all of an order's units." })
export class Refund {
  @Field(() => [RefundLine], { description: 'One per item.' })
  lines!: RefundLine[];

  @Field(() => Money, { description: 'What was paid for those units.' })
  amount!: number;

  @Field(() => Boolean, { description: 'Whether the units went back on sale.' })
  restocked!: boolean;

  @Field(() => DateTime, { description: 'When.' })
  at!: number;

  idempotencyKey!: string;
}

@ObjectType({ description: 'Some units of one item, as they were sold.' })
export class OrderLine {
  @Field(() => ID, { description: 'The SaleItem.' })
  itemId!: string;

  @Field(() => String, { description: "The item's SKU." })
  sku!: string;

  @Field(() => Int, { description: 'Units ordered.' })
  quantity!: number;

  @Field(() => Int, { description: 'The quantity less the units refunded: what the warehouse sends.' })
  netQuantity!: number;

  @Field(() => Money, { description: 'The price of one.' })
  unitPrice!: number;
}

/** A line as it is stored, which never changes. */
export type PricedLine = Omit<OrderLine, 'netQuantity'>;

@ObjectType({ description: 'What one purchase bought. Any order in a reply is committed in Postgres.' })
export class Order {
  @Field(() => ID, { description: 'Made by Flashgate.' })
  id!: string;

  @Field(() => Int, { description: 'Grows with every change.' })
  version!: number;

  @Field(() => ID, { description: 'The sale it was placed in.' })
  saleId!: string;

  @Field(() => ID, { description: "The `sub` of the buyer's JWT." })
  buyerId!: string;

  @Field(() => String, { description: 'The key that the purchase was sent with.' })
  idempotencyKey!: string;

  @Field(() => [OrderLine], { description: 'One per item.' })
  lines!: OrderLine[];

  @Field(() => Money, { description: 'The sum over the lines.' })
  total!: number;

  @Field(() => String, { description: 'ISO 4217.' })
  currency!: string;

  @Field(() => OrderStatus, { description: 'Its state now.' })
  status!: keyof typeof OrderStatus;

  @Field(() => DateTime, { description: 'When it was committed.' })
  createdAt!: number;

  @Field(() => DateTime, { nullable: true, description: 'The payment deadline while HELD.' })
  payBy!: number | null;

  @Field(() => DateTime, { description: 'When it last changed.' })
  updatedAt!: number;

  @Field(() => Boolean, { description: "Whether the buyer's wallet paid for it, and so gets its refunds." })
  paidFromWallet!: boolean;

  @Field(() => DateTime, { nullable: true, description: 'When the shop marked it as sent.' })
  fulfilledAt!: number | null;

  /** Left out of a new order, whose address is read only if it is asked for. */
  address?: Address | null;

  @Field(() => [OrderPayment], { description: "What the shop's provider took for it, oldest first." })
  payments!: OrderPayment[];

  @Field(() => [Refund], { description: 'Oldest first.' })
  refunds!: Refund[];

  @Field(() => [HistoryEntry], { description: 'Who did what, oldest first.' })
  history!: HistoryEntry[];
}

@ObjectType({ description: 'One page of orders.' })
export class OrderPage extends PageOf(Order) {}

export const OrderResult = createUnionType({
  name: 'OrderResult',
  description: 'An order, or why not.',
  types: () => [Order, Refusal] as const,
});
