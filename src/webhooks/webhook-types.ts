import { Field, ID, Int, ObjectType } from 'type-graphql';
import { PageOf } from '../api/paging.js';
import { DateTime } from '../api/scalars.js';
import { OrderEventType } from '../orders/order-types.js';

@ObjectType({ description: 'A URL that is told what happens to orders.' })
export class WebhookEndpoint {
  @Field(() => ID, { description: 'Made by Flashgate.' })
  id!: string;

  @Field(() => String, { description: 'Where events are posted.' })
  url!: string;

  @Field(() => String, {
    description: 'For verifying signatures, in the form that Standard Webhooks libraries take.',
  })
  secret!: string;

  @Field(() => [OrderEventType], { description: 'What it is told of. Empty for everything.' })
  events!: string[];
}

@ObjectType({ description: 'An event that an endpoint did not accept in any of its attempts.' })
export class FailedWebhook {
  @Field(() => ID, { description: 'For replayWebhooks.' })
  id!: string;

  @Field(() => ID, { description: 'The endpoint that it is for.' })
  endpointId!: string;

  @Field(() => String, { description: 'Its `webhook-id` header.' })
  eventId!: string;

  @Field(() => OrderEventType, { description: 'What happened.' })
  event!: string;

  @Field(() => ID, { description: 'The order that it happened to.' })
  orderId!: string;

  @Field(() => Int, { description: 'How often it was sent.' })
  attempts!: number;

  @Field(() => String, { nullable: true, description: 'What went wrong the last time.' })
  lastError!: string | null;

  @Field(() => DateTime, { description: 'When it was given up.' })
  failedAt!: Date;
}

@ObjectType({ description: 'One page of failed webhooks.' })
export class FailedWebhookPage extends PageOf(FailedWebhook) {}
