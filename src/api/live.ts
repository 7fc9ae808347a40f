import { type ClassType, Subscription } from 'type-graphql';

/** Declares a subscription. Its method runs once, on subscribing, and returns a `Feed` of `type`. */
export const Live = (type: () => ClassType, description: string, name?: string): MethodDecorator =>
  // type-graphql insists on a topic. server/schema.ts puts the method in its place.
  Subscription(type, { name, description, topics: 'unused' });
