import 'reflect-metadata';
import type { GraphQLSchema } from 'graphql';
import { lexicographicSortSchema, printSchema } from 'graphql';
import { AbuseResolver } from './abuse/abuse-resolver.js';
import { AccessResolver } from './admission/access-resolver.js';
import { DrawResolver } from './admission/line/draw-resolver.js';
import { PresaleResolver } from './admission/presale-resolver.js';
import { AuditResolver } from './audit/audit-resolver.js';
import { BuyerResolver } from './buyers/buyer-resolver.js';
import { ProductResolver } from './catalog/product-resolver.js';
import { SaleAdminResolver } from './catalog/sale-admin-resolver.js';
import { SaleResolver } from './catalog/sale-resolver.js';
import { ChallengeResolver } from './challenge/challenge-resolver.js';
import { EntranceResolver } from './entrance/entrance-resolver.js';
import { JoiningResolver } from './joining/joining-resolver.js';
import { KeyResolver } from './keys/key-resolver.js';
import { ActivityResolver } from './monitoring/activity-resolver.js';
import { OrderLifeResolver } from './orders/order-life-resolver.js';
import { OrderResolver } from './orders/order-resolver.js';
import { PaymentResolver } from './payments/payment-resolver.js';
import { PurchaseResolver } from './purchase/purchase-resolver.js';
import { buildSchema } from './server/schema.js';
import type { Services } from './services.js';
import { StockResolver } from './stock/stock-resolver.js';
import { WalletResolver } from './wallet/wallet-resolver.js';
import { WebhookResolver } from './webhooks/webhook-resolver.js';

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
