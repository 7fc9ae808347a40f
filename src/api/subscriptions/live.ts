import { type ClassType, Subscription } from 'type-graphql';

/** type-graphql insists on a topic. The schema's builder puts the method in its place. */
export const LIVE_TOPIC = 'live';

/** Declares a subscription. Its method runs once, on subscribing, and returns a `Feed` of `type`. */
export const Live = (type: () => ClassType, description: string, name?: string): MethodDecorator =>
  Subscription(type, { name, description, topics: LIVE_TOPIC });
