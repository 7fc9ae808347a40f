import { Field, ID, InputType, ObjectType } from 'type-graphql';
import { PageOf } from '../../api/paging.js';
import { Money } from '../../api/scalars.js';
import { Order, OrderPayment } from '../orders/index.js';

@ObjectType({ description: "Money that the shop's own provider took, with the order that it was meant for." })
export class Payment extends OrderPayment {
  @Field(() => Order, { description: 'The order as it is now.' })
  order!: Order;
}

@ObjectType({ description: 'One page of payments.' })
export class PaymentPage extends PageOf(Payment) {}

@InputType({ description: "A payment that the shop's own provider took." })
export class PaymentInput {
  @Field(() => ID, { description: 'The order that it is for.' })
  orderId!: string;

  @Field(() => String, { description: "The provider's own id for the payment; at most 200 characters." })
  reference!: string;

  @Field(() => String, { description: 'ISO 4217, in any case.' })
  currency!: string;

  @Field(() => Money, { description: "What was paid for the order's lines: its total." })
  amount!: number;

  @Field(() => Money, { nullable: true, description: 'Tax and shipping that the shop charged on top.' })
  extraAmount?: number | null;
}

export const paymentOf = (order: Order, paymentId: string): Payment => ({
  ...(order.payments.find(({ id }) => id === paymentId) as OrderPayment),
  order,
});
