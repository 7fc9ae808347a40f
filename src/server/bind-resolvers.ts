import type { GraphQLFieldResolver } from 'graphql';
import { getMetadataStorage } from 'type-graphql';
import type { Context } from '../api/context.js';

type Resolve = GraphQLFieldResolver<unknown, Context>;

/**
 * A root field's method, called with its arguments as GraphQL has coerced them. type-graphql's own wrapper copies each
 * input into an instance of its class, which costs more than the rest of a refusal.
 */
export function boundResolver(
  root: 'Query' | 'Mutation' | 'Subscription',
  name: string,
  instances: Map<unknown, object>,
): Resolve {
  const { queries, mutations, subscriptions, params } = getMetadataStorage();
  const declared = { Query: queries, Mutation: mutations, Subscription: subscriptions }[root];
  const { target, methodName } = declared.find(
    ({ schemaName }) => schemaName === name,
  ) as (typeof queries)[number];
  const pickers = params
    .filter((param) => param.target === target && param.methodName === methodName)
    .sort((a, b) => a.index - b.index)
    .map((param): ((args: Record<string, unknown>, context: Context) => unknown) => {
      if (param.kind === 'arg') return (args) => args[param.name];
      if (param.kind === 'args') return (args) => args;
      if (param.kind === 'context') return (_args, context) => context;
      throw new Error(`${name} has a parameter of the kind ${param.kind}.`);
    });
  const instance = instances.get(target);
  const method = target.prototype[methodName];
  return (_root, args, context) =>
    method.apply(
      instance,
      pickers.map((pick) => pick(args, context)),
    );
}
