import { type ClassType, Subscription } from 'type-graphql';

/** type-graphql requires a topic. It is not used: `buildSchema` makes the method the field's `subscribe` function. */
export const LIVE_TOPIC = 'live';

/** Declares a subscription. Its method runs once, on subscribing, and returns a `Feed` of `type`. */
export const Live = (type: () => ClassType, description: string, name?: string): MethodDecorator =>
  Subscription(type, { name, description, topics: LIVE_TOPIC });
