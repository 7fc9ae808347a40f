import { Field, ID, Int, ObjectType } from 'type-graphql';
import { defineEnum } from '../../api/enums.js';
import { PageOf } from '../../api/paging.js';
import { DateTime } from '../../api/scalars.js';
import { ORDER_EVENTS } from '../orders/index.js';

export const WebhookEvent = defineEnum('WebhookEvent', 'The events that an endpoint can receive.', {
  ...ORDER_EVENTS,
  TURN_GRANTED: "A buyer's turn in a fair line has come.",
  TURN_MISSED: 'A turn expired unused.',
});

@ObjectType({ description: 'A URL that receives events about orders and turns.' })
export class WebhookEndpoint {
  @Field(() => ID, { description: 'Made by Flashgate.' })
  id!: string;

  @Field(() => String, { description: 'Where events are posted.' })
  url!: string;

  @Field(() => String, {
    description: 'For verifying signatures, in the form that Standard Webhooks libraries take.',
  })
  secret!: string;

  @Field(() => [WebhookEvent], { description: 'The events that it receives. Empty for all.' })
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

  @Field(() => WebhookEvent, { description: 'What happened.' })
  event!: string;

  @Field(() => ID, { nullable: true, description: 'The order that it happened to. Null for a turn.' })
  orderId?: string;

  @Field(() => Int, { description: 'How many times it was sent.' })
  attempts!: number;

  @Field(() => String, { nullable: true, description: 'What went wrong the last time.' })
  lastError!: string | null;

  @Field(() => DateTime, { description: 'When its last attempt failed.' })
  failedAt!: Date;
}

@ObjectType({ description: 'One page of failed webhooks.' })
export class FailedWebhookPage extends PageOf(FailedWebhook) {}
