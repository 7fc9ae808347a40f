import 'reflect-metadata';
import type { GraphQLSchema } from 'graphql';
import { lexicographicSortSchema, printSchema } from 'graphql';
import { AbuseResolver } from './modules/abuse/index.js';
import { AccessResolver, PresaleResolver } from './modules/access/index.js';
import { BuyerResolver } from './modules/buyers/index.js';
import { ProductResolver, SaleAdminResolver, SaleResolver } from './modules/catalog/index.js';
import { ChallengeResolver } from './modules/challenges/index.js';
import { DrawResolver, FairLineResolver } from './modules/fair-line/index.js';
import { StockResolver } from './modules/inventory/index.js';
import { OrderCommandResolver, OrderResolver } from './modules/orders/index.js';
import { PaymentResolver } from './modules/payments/index.js';
import { PurchaseResolver } from './modules/purchase/index.js';
import { ActivityResolver, AuditResolver } from './modules/reports/index.js';
import { WalletResolver } from './modules/wallet/index.js';
import { WebhookResolver } from './modules/webhooks/index.js';
import { KeyResolver } from './server/auth/key-resolver.js';
import { buildSchema } from './server/graphql/schema.js';
import { EntranceResolver } from './server/overload/entrance-resolver.js';
import type { Services } from './services.js';

/** The one list of resolvers. Their constructors only keep what they are given, so without services the schema can still be read. */
export function createSchema(services = {} as Services): GraphQLSchema {
  const { stores, backOfficeDb, catalog, tokens, orderCommands } = services;
  const resolvers = [
    new ProductResolver(backOfficeDb, catalog),
    new SaleResolver(stores, catalog, services.saleFeed),
    new SaleAdminResolver(stores, services.editor),
    new StockResolver(stores, catalog),
    new WalletResolver(stores, services.wallets),
    new AccessResolver(catalog, tokens, services.accessFeed, services.tokenChallenges),
    new PresaleResolver(backOfficeDb, catalog),
    new ChallengeResolver(catalog, tokens, services.challenges),
    new FairLineResolver(services.fairLine),
    new DrawResolver(stores, catalog),
    new OrderResolver(stores, catalog, services.orderReader, services.orderFeed),
    new OrderCommandResolver(orderCommands),
    new AbuseResolver(backOfficeDb, services.blocks, orderCommands),
    new WebhookResolver(backOfficeDb, services.addressPolicy),
    new BuyerResolver(stores, orderCommands),
    new PaymentResolver(backOfficeDb, orderCommands, services.walletGate),
    new PurchaseResolver(services, (saleId, outcome) => services.activity.notePurchase(saleId, outcome)),
    new ActivityResolver(backOfficeDb, services.activity),
    new AuditResolver(stores),
    new KeyResolver(services.apiKeys),
    new EntranceResolver(services.entrance, services.quota),
  ];
  return buildSchema(resolvers, services);
}

export const schemaText = (): string =>
  `# Generated from the classes in src/ by \`npm run schema\`.\n\n${printSchema(lexicographicSortSchema(createSchema()))}\n`;
