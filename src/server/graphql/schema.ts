import 'reflect-metadata';
import { type GraphQLSchema, isIntrospectionType, isObjectType } from 'graphql';
import { buildSchemaSync, type ClassType, type NonEmptyArray } from 'type-graphql';
import type { Durability } from '../../infra/postgres/durability.js';
import { directResolver, isPlainData, type RootType, requireLive } from './bind-resolvers.js';
import { durable } from './durable.js';
import { type Guards, guard, type RootField } from './guard.js';

/** Builds the schema from resolver instances, and puts the guards on every root field. */
export function buildSchema(resolvers: object[], guards: Guards & { durability: Durability }): GraphQLSchema {
  const instances = new Map(resolvers.map((resolver) => [resolver.constructor, resolver]));
  const schema = buildSchemaSync({
    resolvers: [...instances.keys()] as NonEmptyArray<ClassType>,
    container: { get: (type: ClassType) => instances.get(type) },
    // type-graphql demands this of every schema with subscriptions. It is never called.
    pubSub: {} as never,
  });
  const roots = [schema.getQueryType(), schema.getMutationType(), schema.getSubscriptionType()];
  for (const type of Object.values(schema.getTypeMap())) {
    if (!isObjectType(type) || isIntrospectionType(type)) continue;
    for (const field of Object.values<RootField>(type.getFields())) {
      if (!roots.includes(type)) {
        if (isPlainData(type.name, field.name)) field.resolve = undefined;
        continue;
      }
      const root = type.name as RootType;
      const resolve = directResolver(root, field.name, instances) ?? field.resolve;
      field.resolve = durable(field, root, resolve as NonNullable<typeof resolve>, guards.durability);
      guard(field, root, guards);
      if (root !== 'Subscription') continue;
      // The method runs once, when the client subscribes. Its events are the field's values.
      requireLive(field.name);
      field.subscribe = field.resolve;
      field.resolve = (event) => event;
    }
  }
  return schema;
}
