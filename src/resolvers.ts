import 'reflect-metadata';
import type { GraphQLSchema } from 'graphql';
import { lexicographicSortSchema, printSchema } from 'graphql';
import { AbuseResolver } from './modules/abuse/abuse-resolver.js';
import { AccessResolver } from './modules/access/access-resolver.js';
import { DrawResolver } from './modules/fair-line/draw-resolver.js';
import { PresaleResolver } from './modules/access/presale-resolver.js';
import { AuditResolver } from './modules/reports/audit-resolver.js';
import { BuyerResolver } from './modules/buyers/buyer-resolver.js';
import { ProductResolver } from './modules/catalog/product-resolver.js';
import { SaleAdminResolver } from './modules/catalog/sale-admin-resolver.js';
import { SaleResolver } from './modules/catalog/sale-resolver.js';
import { ChallengeResolver } from './modules/challenges/challenge-resolver.js';
import { EntranceResolver } from './server/overload/entrance-resolver.js';
import { JoiningResolver } from './modules/fair-line/fair-line-resolver.js';
import { KeyResolver } from './server/auth/key-resolver.js';
import { ActivityResolver } from './modules/reports/activity-resolver.js';
import { OrderLifeResolver } from './modules/orders/order-command-resolver.js';
import { OrderResolver } from './modules/orders/order-resolver.js';
import { PaymentResolver } from './modules/payments/payment-resolver.js';
import { PurchaseResolver } from './modules/purchase/purchase-resolver.js';
import { buildSchema } from './server/graphql/schema.js';
import type { Services } from './services.js';
import { StockResolver } from './modules/inventory/stock-resolver.js';
import { WalletResolver } from './modules/wallet/wallet-resolver.js';
import { WebhookResolver } from './modules/webhooks/webhook-resolver.js';

/** The one list of resolvers. Their constructors only keep what they are given, so without services the schema can still be read. */
export function createSchema(services = {} as Services): GraphQLSchema {
  const { stores, backOfficeDb, catalog, tokens, desk } = services;
  const resolvers = [
    new ProductResolver(backOfficeDb, catalog),
    new SaleResolver(stores, catalog, services.saleFeed),
    new SaleAdminResolver(stores, services.editor),
    new StockResolver(stores, catalog),
    new WalletResolver(stores, services.wallets),
    new AccessResolver(catalog, tokens, services.accessFeed),
    new PresaleResolver(backOfficeDb, catalog),
    new ChallengeResolver(catalog, tokens, services.challenges),
    new JoiningResolver(services.joining),
    new DrawResolver(stores, catalog),
    new OrderResolver(stores, catalog, services.orderReader, services.orderFeed),
    new OrderLifeResolver(desk),
    new AbuseResolver(backOfficeDb, services.blocks, desk),
    new WebhookResolver(backOfficeDb, services.addressPolicy),
    new BuyerResolver(stores, desk),
    new PaymentResolver(backOfficeDb, desk, services.walletGate),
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
