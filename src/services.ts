import { Blocks } from './modules/abuse/blocks.js';
import { Examiner } from './modules/challenges/challenge-verifier.js';
import { Sightings } from './modules/abuse/abuse-signals.js';
import { AccessFeed } from './modules/access/access-feed.js';
import { LineViews } from './modules/fair-line/fair-line-view.js';
import { Presales } from './modules/access/presales.js';
import { SaleKeys } from './modules/access/sale-keys.js';
import { Tokens } from './modules/access/tokens.js';
import { RateLimit } from './api/rate-limit/rate-limit.js';
import { Catalog } from './modules/catalog/catalog.js';
import { SaleEditor } from './modules/catalog/sale-editor.js';
import { SaleFeed } from './modules/catalog/sale-feed.js';
import { Challenges } from './modules/challenges/challenges.js';
import { configuredKinds } from './modules/challenges/configured-kinds.js';
import { puzzlesOf } from './modules/challenges/providers.js';
import { WrongAnswers } from './modules/challenges/wrong-answers.js';
import { Entrance } from './server/overload/entrance.js';
import { SocketQuota } from './server/overload/socket-quota.js';
import { Gate } from './infra/redis/gate.js';
import { Joining } from './modules/fair-line/fair-line-service.js';
import { LineDesk } from './modules/fair-line/fair-line-command-queue.js';
import { ApiKeys } from './server/auth/api-keys.js';
import { Activity } from './modules/reports/activity.js';
import { OrderDesk } from './modules/orders/order-command-queue.js';
import { OrderFeed } from './modules/orders/order-feed.js';
import { OrderReader } from './modules/orders/order-reader.js';
import type { Config } from './infra/config.js';
import { Controls } from './infra/postgres/live-settings.js';
import type { OnStop } from './infra/lifetime.js';
import { News } from './infra/redis/pub-sub.js';
import type { Stores } from './infra/stores.js';
import { PurchaseBatchers } from './modules/purchase/purchase-batcher.js';
import { SharedReplies } from './server/http/shared-replies.js';
import { postponeHoldsAndTurns } from './modules/uptime/postpone.js';
import { Uptime } from './modules/uptime/uptime.js';
import { WalletGate } from './modules/wallet/wallet-gate.js';
import { Wallets } from './modules/wallet/wallets.js';
import { AddressPolicy } from './modules/webhooks/address-policy.js';

/** What processes tell each other. */
interface Topics {
  catalogEdited: null;
  lineChanged: string;
  ordersChanged: [saleId: string, buyerIds: string[], orderIds?: string[]][];
}

export type Services = Awaited<ReturnType<typeof startServices>>;

/** Builds the long-lived parts of one node. Whatever must call a module above its own is given a callback here. */
export async function startServices(config: Config, stores: Stores, onStop: OnStop) {
  const { db, backOfficeDb, clock } = stores;
  const news = new News<Topics>(stores.redis, stores.redisListener);
  const gate = new Gate(stores);
  const rateLimit = new RateLimit(stores, {
    perBuyer: config.FLASHGATE_RATE_LIMIT,
    perAddress: config.FLASHGATE_ADDRESS_RATE_LIMIT,
  });

  const controls = new Controls(backOfficeDb);
  const blocks = new Blocks(controls);
  const apiKeys = new ApiKeys(controls, config.FLASHGATE_ADMIN_TOKEN);
  const entrance = new Entrance(controls, clock, config);
  const quota = new SocketQuota(config.FLASHGATE_MAX_SOCKETS, config.FLASHGATE_MAX_SOCKETS_PER_ADDRESS);
  const sharedReplies = new SharedReplies(clock);

  const catalog = new Catalog(stores);
  const editor = new SaleEditor(backOfficeDb, catalog, postponeHoldsAndTurns, configuredKinds(config));
  const walletGate = new WalletGate(db, gate);

  const views = new LineViews(stores);
  const saleKeys = new SaleKeys(db, catalog);
  const tokens = new Tokens(
    saleKeys,
    new Presales(stores),
    views,
    clock,
    config.FLASHGATE_TOKEN_SECONDS * 1000,
  );
  const accessFeed = new AccessFeed(catalog, tokens);

  const sightings = new Sightings(backOfficeDb);
  const wrongAnswers = new WrongAnswers(stores);
  const challenges = new Challenges(
    puzzlesOf(config, stores, onStop),
    wrongAnswers,
    clock,
    config.FLASHGATE_CHALLENGE_SECONDS * 1000,
  );
  const examiner = new Examiner(challenges, wrongAnswers, (...answer) => sightings.note(...answer));
  const lineDesk = new LineDesk(db, (saleId) => news.publish('lineChanged', saleId));

  const uptime = new Uptime(stores);
  const orderReader = new OrderReader(db);
  const orderFeed = new OrderFeed(stores);
  const batchers = new PurchaseBatchers({ stores, gate, walletGate });
  const activity = new Activity(
    stores,
    (id) => catalog.knowsSale(id),
    () => accessFeed.countOnline(),
  );
  for (const part of [entrance, controls, sightings, orderFeed, activity, news]) onStop(() => part.stop());

  catalog.on('stale', () => sharedReplies.forget());
  catalog.on('edited', () => news.publish('catalogEdited', null));
  news.on('catalogEdited', () => catalog.forget());
  news.on('lineChanged', (saleId) => accessFeed.lineChanged(saleId));
  news.on('ordersChanged', (changes) => {
    for (const [saleId, buyerIds, orderIds] of changes) {
      orderFeed.changed(saleId, buyerIds, orderIds);
      accessFeed.lineChanged(saleId);
    }
  });
  news.onGap(() => {
    catalog.forget();
    orderFeed.refreshAll();
  });
  clock.on('stepped', () => catalog.forget());
  stores.primary.on('replaced', () => {
    for (const cache of [catalog, controls, saleKeys, batchers, walletGate]) cache.forget();
    views.forgetAll();
    orderFeed.refreshAll();
  });
  await Promise.all([controls.start(), news.start()]);

  return {
    config,
    stores,
    backOfficeDb,
    durability: stores.durability,
    news,
    gate,
    rateLimit,
    blocks,
    apiKeys,
    entrance,
    quota,
    sharedReplies,
    catalog,
    editor,
    walletGate,
    tokens,
    accessFeed,
    challenges,
    examiner,
    orderReader,
    orderFeed,
    batchers,
    activity,
    uptime,
    saleFeed: new SaleFeed(catalog, clock),
    wallets: new Wallets(stores, walletGate),
    joining: new Joining({ clock, catalog, tokens, views, examiner, desk: lineDesk }),
    desk: new OrderDesk(stores, orderReader, walletGate, () => uptime.stamp()),
    addressPolicy: new AddressPolicy(config.FLASHGATE_WEBHOOK_ALLOWED_NETWORKS),
  };
}
