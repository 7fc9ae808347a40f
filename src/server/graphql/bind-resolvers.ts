// type-graphql wraps every field in a resolver, and copies each input into an instance of its class. That costs more than
// the rest of a refusal. So a field that uses none of its features skips the wrapper, and any other field keeps it.
import type { GraphQLFieldResolver, GraphQLResolveInfo } from 'graphql';
import { getMetadataStorage } from 'type-graphql';
import type { Context } from '../../api/context.js';
import { LIVE_TOPIC } from '../../api/subscriptions/live.js';

export type RootType = 'Query' | 'Mutation' | 'Subscription';
type ArgumentPicker = (args: Record<string, unknown>, context: Context, info: GraphQLResolveInfo) => unknown;

/** Whether `@UseMiddleware` or `@Authorized` applies to a member of a class. */
function isWrapped(target: unknown, member: string): boolean {
  const { middlewares, authorizedFields, resolverMiddlewares, authorizedResolver } = getMetadataStorage();
  return (
    [...middlewares, ...authorizedFields].some((use) => use.target === target && use.fieldName === member) ||
    [...resolverMiddlewares, ...authorizedResolver].some((use) => use.target === target)
  );
}

/** A resolver that calls a root field's method directly. Undefined if the field needs type-graphql's wrapper. */
export function directResolver(
  root: RootType,
  name: string,
  instances: Map<unknown, object>,
): GraphQLFieldResolver<unknown, Context> | undefined {
  const { queries, mutations, subscriptions, params } = getMetadataStorage();
  const declared = { Query: queries, Mutation: mutations, Subscription: subscriptions }[root];
  const own = declared.find(({ schemaName, target }) => schemaName === name && instances.has(target));
  if (!own || isWrapped(own.target, own.methodName)) return undefined;
  const pickers = params
    .filter((param) => param.target === own.target && param.methodName === own.methodName)
    .sort((a, b) => a.index - b.index)
    .map((param): ArgumentPicker | undefined => {
      if (param.kind === 'context') return param.propertyName ? undefined : (_args, context) => context;
      if (param.kind === 'info') return (_args, _context, info) => info;
      if ((param.kind !== 'arg' && param.kind !== 'args') || param.validateFn || param.validateSettings)
        return undefined;
      const type = param.getType();
      // An input class with methods or getters needs its instance.
      if (
        typeof type === 'function' &&
        Object.getOwnPropertyNames(type.prototype).length > 1 &&
        !SCALAR_CLASSES.has(type)
      )
        return undefined;
      return param.kind === 'arg' ? (args) => args[param.name] : (args) => args;
    });
  if (pickers.includes(undefined)) return undefined;
  const instance = instances.get(own.target);
  const method = own.target.prototype[own.methodName];
  return (_root, args, context, info) =>
    method.apply(
      instance,
      pickers.map((pick) => pick?.(args, context, info)),
    );
}

const SCALAR_CLASSES = new Set<unknown>([String, Boolean, Number, Date]);

/** Whether a field below the root is just a property, which graphql-jit then reads directly. */
export function isPlainData(typeName: string, fieldName: string): boolean {
  const { objectTypes, fields, fieldResolvers } = getMetadataStorage();
  const type = objectTypes.find(({ name }) => name === typeName)?.target;
  const isOfType = (target?: unknown): boolean =>
    target === type || Object.prototype.isPrototypeOf.call(target ?? {}, type as object);
  const hasResolver = fieldResolvers.some(
    ({ schemaName, getObjectType, target }) =>
      schemaName === fieldName && isOfType(getObjectType?.() ?? target),
  );
  const field = fields.find(({ schemaName, target }) => schemaName === fieldName && isOfType(target));
  return !hasResolver && field?.name === fieldName && !isWrapped(field.target, field.name);
}

/** Events go directly to sockets, not through type-graphql's `pubSub`, so its own `@Subscription` cannot work. */
export function requireLive(name: string): void {
  const { subscriptions } = getMetadataStorage();
  if (subscriptions.some(({ schemaName, topics }) => schemaName === name && topics === LIVE_TOPIC)) return;
  throw new Error(
    `Declare the subscription ${name} with @Live and return a Feed. @Subscription is not supported.`,
  );
}
