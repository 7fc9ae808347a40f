import { Examiner } from './abuse/examiner.js';
import { AccessFeed } from './admission/access-feed.js';
import { DrawResolver } from './admission/line/draw-resolver.js';
import { LineViews } from './admission/line/line-view.js';
import type { Topics } from './background.js';
import { startBackground } from './background.js';
import { Joining } from './joining/joining.js';
import { JoiningResolver } from './joining/joining-resolver.js';
import { LineDesk } from './joining/line-desk.js';
import { Activity } from './monitoring/activity.js';
import { ActivityResolver } from './monitoring/activity-resolver.js';
import 'reflect-metadata';
import { AbuseResolver } from './abuse/abuse-resolver.js';
import { Blocks } from './abuse/blocks.js';
import { Sightings } from './abuse/sightings.js';
import { AccessResolver } from './admission/access-resolver.js';
import { PresaleResolver } from './admission/presale-resolver.js';
import { Presales } from './admission/presales.js';
import { SaleKeys } from './admission/sale-keys.js';
import { Tokens } from './admission/tokens.js';
import { RateLimit } from './api/rate-limit.js';
import { AuditResolver } from './audit/audit-resolver.js';
import { BuyerResolver } from './buyers/buyer-resolver.js';
import { Catalog } from './catalog/catalog.js';
import { ProductResolver } from './catalog/product-resolver.js';
import { SaleAdminResolver } from './catalog/sale-admin-resolver.js';
import { SaleEditor } from './catalog/sale-editor.js';
import { SaleResolver } from './catalog/sale-resolver.js';
import { ChallengeResolver } from './challenge/challenge-resolver.js';
import { Challenges } from './challenge/challenges.js';
import { configuredKinds } from './challenge/configured-kinds.js';
import { puzzlesOf } from './challenge/puzzles.js';
import { Entrance } from './entrance/entrance.js';
import { EntranceResolver } from './entrance/entrance-resolver.js';
import { SocketQuota } from './entrance/socket-quota.js';
import { Gate } from './gate/gate.js';
import { ApiKeys } from './keys/api-keys.js';
import { KeyResolver } from './keys/key-resolver.js';
import { OrderDesk } from './orders/order-desk.js';
import { OrderFeed } from './orders/order-feed.js';
import { OrderLifeResolver } from './orders/order-life-resolver.js';
import { OrderResolver } from './orders/order-resolver.js';
import { pageRoutes } from './pages/page-routes.js';
import { PaymentResolver } from './payments/payment-resolver.js';
import type { Config } from './platform/config.js';
import { Controls } from './platform/controls.js';
import { type Stoppable, startInSteps } from './platform/lifetime.js';
import { log } from './platform/log.js';
import { migrate } from './platform/migrate.js';
import { News } from './platform/news.js';
import { openStores, type StoreUrls } from './platform/stores.js';
import { PurchaseBatchers } from './purchase/purchase-batcher.js';
import { PurchaseResolver } from './purchase/purchase-resolver.js';
import type { Route } from './server/http-io.js';
import { buildSchema } from './server/schema.js';
import { listen } from './server/server.js';
import { SharedReplies } from './server/shared-replies.js';
import { StockResolver } from './stock/stock-resolver.js';
import { postponeHoldsAndTurns } from './uptime/postpone.js';
import { startStampingUptime } from './uptime/uptime.js';
import { WalletGate } from './wallet/wallet-gate.js';
import { WalletResolver } from './wallet/wallet-resolver.js';
import { Wallets } from './wallet/wallets.js';
import { warmUp } from './warm-up.js';
import { AddressPolicy } from './webhooks/address-policy.js';
import { WebhookResolver } from './webhooks/webhook-resolver.js';

export interface App extends Stoppable {
  origin: string;
}

/** Starts one node. This is the one place where the parts are wired together. */
export function startApp(
  config: Config,
  urls: StoreUrls,
  extraRoutes: Record<string, Route> = {},
): Promise<App> {
  log.level = config.FLASHGATE_LOG_LEVEL;
  return startInSteps(async (onStop) => {
    await migrate(urls.databaseUrl);
    const stores = await openStores(urls, onStop);
    const { db, backOfficeDb, redis, clock, primary, durability } = stores;
    durability.start();
    onStop(() => durability.stop());

    const controls = new Controls(backOfficeDb);
    const blocks = new Blocks(controls);
    const apiKeys = new ApiKeys(controls, config.FLASHGATE_ADMIN_TOKEN);
    const entrance = new Entrance(controls, clock, config);
    onStop(() => entrance.stop());
    await controls.start();
    onStop(() => controls.stop());
    const quota = new SocketQuota(config.FLASHGATE_MAX_SOCKETS, config.FLASHGATE_MAX_SOCKETS_PER_ADDRESS);
    const sightings = new Sightings(backOfficeDb);
    onStop(() => sightings.stop());

    const catalog = new Catalog(stores);
    const rateLimit = new RateLimit(stores, {
      perBuyer: config.FLASHGATE_RATE_LIMIT,
      perAddress: config.FLASHGATE_ADDRESS_RATE_LIMIT,
    });
    const views = new LineViews(stores);
    const saleKeys = new SaleKeys(db, catalog);
    const tokens = new Tokens(
      saleKeys,
      new Presales(stores),
      views,
      clock,
      config.FLASHGATE_TOKEN_SECONDS * 1000,
    );
    const gate = new Gate(stores);
    const puzzles = puzzlesOf(config, stores, onStop);
    const challenges = new Challenges(puzzles, gate, clock, config.FLASHGATE_CHALLENGE_SECONDS * 1000);
    const wallets = new WalletGate(db, gate);
    const desk = new OrderDesk(stores, wallets);
    const addressPolicy = new AddressPolicy(config.FLASHGATE_WEBHOOK_ALLOWED_NETWORKS);
    const orderFeed = new OrderFeed(stores);
    onStop(() => orderFeed.stop());
    const accessFeed = new AccessFeed(catalog, tokens);
    const examiner = new Examiner(challenges, sightings);
    const sharedReplies = new SharedReplies(clock);
    const editor = new SaleEditor(backOfficeDb, catalog, postponeHoldsAndTurns, configuredKinds(config));
    const batchers = new PurchaseBatchers({ stores, gate, wallets });

    clock.on('stepped', () => catalog.forget());
    primary.on('replaced', () => {
      for (const cache of [catalog, controls, saleKeys, batchers, wallets]) cache.forget();
      views.forgetAll();
      orderFeed.refreshAll();
    });

    const news = new News<Topics>(redis, stores.redisListener);
    catalog.on('stale', () => sharedReplies.forget());
    catalog.on('edited', () => news.publish('catalogEdited', null));
    news.on('catalogEdited', () => catalog.forget());
    news.on('ordersChanged', (changes) => {
      for (const [saleId, buyerIds, orderIds] of changes) {
        orderFeed.changed(saleId, buyerIds, orderIds);
        accessFeed.lineChanged(saleId);
      }
    });
    news.on('lineChanged', (saleId) => accessFeed.lineChanged(saleId));
    const lineDesk = new LineDesk(db, (saleId) => news.publish('lineChanged', saleId));
    news.onGap(() => {
      catalog.forget();
      orderFeed.refreshAll();
    });
    await news.start();
    onStop(() => news.stop());

    if (config.FLASHGATE_ROLE !== 'api')
      startBackground({ config, stores, news, desk, gate, editor, addressPolicy }, onStop);

    const activity = new Activity(
      stores,
      (id) => catalog.knowsSale(id),
      () => accessFeed.countOnline(),
    );
    onStop(() => activity.stop());

    const schema = buildSchema(
      [
        new ProductResolver(backOfficeDb, catalog),
        new SaleResolver(stores, catalog),
        new SaleAdminResolver(stores, editor),
        new StockResolver(stores, catalog),
        new AccessResolver(catalog, tokens, accessFeed),
        new ChallengeResolver(catalog, tokens, challenges),
        new OrderResolver(stores, catalog, desk, orderFeed),
        new OrderLifeResolver(desk),
        new PaymentResolver(backOfficeDb, desk, wallets),
        new BuyerResolver(stores, desk),
        new WalletResolver(stores, new Wallets(stores, wallets)),
        new WebhookResolver(backOfficeDb, addressPolicy),
        new AuditResolver(stores),
        new AbuseResolver(backOfficeDb, blocks, desk),
        new PresaleResolver(backOfficeDb, catalog),
        new ActivityResolver(backOfficeDb, activity),
        new JoiningResolver(new Joining({ clock, catalog, tokens, views, examiner, gate, desk: lineDesk })),
        new DrawResolver(stores, catalog),
        new KeyResolver(apiKeys),
        new EntranceResolver(entrance, quota),
        new PurchaseResolver(
          { stores, catalog, tokens, examiner, rateLimit, batchers, wallets, desk },
          (saleId, outcome) => activity.notePurchase(saleId, outcome),
        ),
      ],
      { rateLimit, blocks },
      durability,
    );
    const routes = { ...pageRoutes(config), ...extraRoutes };
    await warmUp(stores, catalog, tokens, challenges);
    const origin = await listen(
      { config, stores, schema, sharedReplies, apiKeys, entrance, quota, extraRoutes: routes },
      onStop,
    );
    if (config.FLASHGATE_ROLE !== 'background') {
      const uptime = startStampingUptime(stores);
      onStop(() => uptime.stop());
    }
    return { origin };
  });
}
