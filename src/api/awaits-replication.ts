import { Extensions } from 'type-graphql';

/**
 * For a hot mutation that sees to it itself that each yes is replicated: by its own commit, or through `Durability`.
 * Any other mutation waits for one more commit before it replies.
 */
export const AwaitsReplication = (): MethodDecorator => Extensions({ awaitsReplication: true });
