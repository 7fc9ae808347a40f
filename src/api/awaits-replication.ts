import { Extensions } from 'type-graphql';

/**
 * Marks a frequent mutation that waits for replication itself, in its own commit or through `Durability`. Every other
 * mutation waits for one extra commit before it replies.
 */
export const AwaitsReplication = (): MethodDecorator => Extensions({ awaitsReplication: true });
