import { createUnionType, Field, ID, Int, ObjectType } from 'type-graphql';
import { defineEnum } from '../api/enums.js';
import { PageOf } from '../api/paging.js';
import { Refusal } from '../api/refusal.js';
import { DateTime, Money } from '../api/scalars.js';

export const OrderStatus = defineEnum('OrderStatus', 'Where an order is in its life.', {
  HELD: "The units are the buyer's, and not yet paid for.",
});

@ObjectType({ description: 'Some units of one item, as they were sold.' })
export class OrderLine {
  @Field(() => ID, { description: 'The SaleItem.' })
  itemId!: string;

  @Field(() => String, { description: "The item's SKU." })
  sku!: string;

  @Field(() => Int, { description: 'Units ordered.' })
  quantity!: number;

  @Field(() => Money, { description: 'The price of one.' })
  unitPrice!: number;
}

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
}

@ObjectType({ description: 'One page of orders.' })
export class OrderPage extends PageOf(Order) {}

export const OrderResult = createUnionType({
  name: 'OrderResult',
  description: 'An order, or why not.',
  types: () => [Order, Refusal] as const,
});
