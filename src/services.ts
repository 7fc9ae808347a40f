import { Blocks } from './abuse/blocks.js';
import { Examiner } from './abuse/examiner.js';
import { Sightings } from './abuse/sightings.js';
import { AccessFeed } from './admission/access-feed.js';
import { LineViews } from './admission/line/line-view.js';
import { Presales } from './admission/presales.js';
import { SaleKeys } from './admission/sale-keys.js';
import { Tokens } from './admission/tokens.js';
import { RateLimit } from './api/rate-limit.js';
import { Catalog } from './catalog/catalog.js';
import { SaleEditor } from './catalog/sale-editor.js';
import { SaleFeed } from './catalog/sale-feed.js';
import { Challenges } from './challenge/challenges.js';
import { configuredKinds } from './challenge/configured-kinds.js';
import { puzzlesOf } from './challenge/puzzles.js';
import { WrongAnswers } from './challenge/wrong-answers.js';
import { Entrance } from './entrance/entrance.js';
import { SocketQuota } from './entrance/socket-quota.js';
import { Gate } from './gate/gate.js';
import { Joining } from './joining/joining.js';
import { LineDesk } from './joining/line-desk.js';
import { ApiKeys } from './keys/api-keys.js';
import { Activity } from './monitoring/activity.js';
import { OrderDesk } from './orders/order-desk.js';
import { OrderFeed } from './orders/order-feed.js';
import { OrderReader } from './orders/order-reader.js';
import type { Config } from './platform/config.js';
import { Controls } from './platform/controls.js';
import type { OnStop } from './platform/lifetime.js';
import { News } from './platform/news.js';
import type { Stores } from './platform/stores.js';
import { PurchaseBatchers } from './purchase/purchase-batcher.js';
import { SharedReplies } from './server/shared-replies.js';
import { postponeHoldsAndTurns } from './uptime/postpone.js';
import { Uptime } from './uptime/uptime.js';
import { WalletGate } from './wallet/wallet-gate.js';
import { Wallets } from './wallet/wallets.js';
import { AddressPolicy } from './webhooks/address-policy.js';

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
