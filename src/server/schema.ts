import { DrawResolver } from '../admission/line/draw-resolver.js';
import { JoiningResolver } from '../joining/joining-resolver.js';
import { ActivityResolver } from '../monitoring/activity-resolver.js';
import { boundResolver } from './bind-resolvers.js';
import 'reflect-metadata';
import {
  type GraphQLSchema,
  isIntrospectionType,
  isObjectType,
  lexicographicSortSchema,
  printSchema,
} from 'graphql';
import { buildSchemaSync, type ClassType } from 'type-graphql';
import { AbuseResolver } from '../abuse/abuse-resolver.js';
import { AccessResolver } from '../admission/access-resolver.js';
import { PresaleResolver } from '../admission/presale-resolver.js';
import { AuditResolver } from '../audit/audit-resolver.js';
import { BuyerResolver } from '../buyers/buyer-resolver.js';
import { ProductResolver } from '../catalog/product-resolver.js';
import { SaleAdminResolver } from '../catalog/sale-admin-resolver.js';
import { SaleResolver } from '../catalog/sale-resolver.js';
import { ChallengeResolver } from '../challenge/challenge-resolver.js';
import { EntranceResolver } from '../entrance/entrance-resolver.js';
import { KeyResolver } from '../keys/key-resolver.js';
import { OrderLifeResolver } from '../orders/order-life-resolver.js';
import { OrderResolver } from '../orders/order-resolver.js';
import { PaymentResolver } from '../payments/payment-resolver.js';
import type { Durability } from '../platform/durability.js';
import { PurchaseResolver } from '../purchase/purchase-resolver.js';
import { StockResolver } from '../stock/stock-resolver.js';
import { WalletResolver } from '../wallet/wallet-resolver.js';
import { WebhookResolver } from '../webhooks/webhook-resolver.js';
import { durable } from './durable.js';
import { type Guards, guard } from './guard.js';

const RESOLVERS = [
  ProductResolver,
  SaleResolver,
  SaleAdminResolver,
  StockResolver,
  AccessResolver,
  ChallengeResolver,
  OrderResolver,
  OrderLifeResolver,
  PaymentResolver,
  BuyerResolver,
  PurchaseResolver,
  WalletResolver,
  WebhookResolver,
  AuditResolver,
  AbuseResolver,
  PresaleResolver,
  KeyResolver,
  EntranceResolver,
  ActivityResolver,
  JoiningResolver,
  DrawResolver,
] as const;

/** `resolvers` has an instance of each resolver class. With none, the schema can only be printed. */
export function buildSchema(resolvers: object[], guards: Guards, durability?: Durability): GraphQLSchema {
  const instances = new Map(resolvers.map((resolver) => [resolver.constructor, resolver]));
  const schema = buildSchemaSync({
    resolvers: RESOLVERS,
    container: { get: (type: ClassType) => instances.get(type) },
    // Demanded of every schema with subscriptions, and never called.
    pubSub: {} as never,
  });
  const roots = [schema.getQueryType(), schema.getMutationType(), schema.getSubscriptionType()];
  for (const type of Object.values(schema.getTypeMap())) {
    if (!isObjectType(type) || isIntrospectionType(type)) continue;
    for (const field of Object.values(type.getFields())) {
      if (roots.includes(type)) {
        const root = type.name as 'Query' | 'Mutation' | 'Subscription';
        field.resolve = durable(
          field,
          root,
          boundResolver(root, field.name, instances),
          durability as Durability,
        );
        guard(field, root, guards);
      } else if (!field.extensions.computed) {
        // Below the root all is plain data, which compiles to property reads once no resolver wraps it.
        field.resolve = undefined;
      }
    }
  }
  for (const field of Object.values(schema.getSubscriptionType()?.getFields() ?? {})) {
    field.subscribe = field.resolve;
    field.resolve = (event) => event;
  }
  return schema;
}

export const schemaText = (): string =>
  `# Generated from the classes in src/ by \`npm run schema\`.\n\n${printSchema(lexicographicSortSchema(buildSchema([], {} as Guards)))}\n`;
