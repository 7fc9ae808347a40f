import { RateLimit } from './api/rate-limit/rate-limit.js';
import type { Config } from './infra/config.js';
import type { OnStop } from './infra/lifetime.js';
import { LiveSettings } from './infra/postgres/live-settings.js';
import { Gate } from './infra/redis/gate.js';
import { PubSub } from './infra/redis/pub-sub.js';
import type { Stores } from './infra/stores.js';
import { AbuseSignals, Blocks } from './modules/abuse/index.js';
import { AccessFeed, Presales, SaleKeys, Tokens } from './modules/access/index.js';
import { Catalog, SaleEditor, SaleFeed } from './modules/catalog/index.js';
import {
  ChallengeQuota,
  Challenges,
  ChallengeVerifier,
  configuredKinds,
  providersOf,
  TokenChallengeIssuer,
  WrongAnswers,
} from './modules/challenges/index.js';
import { FairLineCommandQueue, FairLineService, FairLineViews } from './modules/fair-line/index.js';
import { setInitialStock } from './modules/inventory/index.js';
import { OrderCommandQueue, OrderFeed, OrderReader } from './modules/orders/index.js';
import { PurchaseBatchers } from './modules/purchase/index.js';
import { Activity } from './modules/reports/index.js';
import { postponeHoldsAndTurns, Uptime } from './modules/uptime/index.js';
import { WalletGate, Wallets } from './modules/wallet/index.js';
import { AddressPolicy } from './modules/webhooks/index.js';
import { ApiKeys } from './server/auth/api-keys.js';
import { challengeGuard } from './server/graphql/challenge-guard.js';
import { SharedReplies } from './server/http/shared-replies.js';
import { Entrance } from './server/overload/entrance.js';
import { SocketQuota } from './server/overload/socket-quota.js';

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
  const pubSub = new PubSub<Topics>(stores.redis, stores.redisListener);
  const gate = new Gate(stores);
  const rateLimit = new RateLimit(stores, {
    perBuyer: config.FLASHGATE_RATE_LIMIT,
    perAddress: config.FLASHGATE_ADDRESS_RATE_LIMIT,
  });

  const settings = new LiveSettings(stores.jobsDb);
  const blocks = new Blocks(settings);
  const apiKeys = new ApiKeys(settings, config.FLASHGATE_ADMIN_TOKEN);
  const entrance = new Entrance(settings, clock, config);
  const quota = new SocketQuota(config.FLASHGATE_MAX_SOCKETS, config.FLASHGATE_MAX_SOCKETS_PER_ADDRESS);
  const sharedReplies = new SharedReplies(clock);

  const catalog = new Catalog(stores);
  const editor = new SaleEditor(
    stores.jobsDb,
    catalog,
    postponeHoldsAndTurns,
    setInitialStock,
    configuredKinds(config),
  );
  const walletGate = new WalletGate(db, gate);

  const views = new FairLineViews(stores);
  const saleKeys = new SaleKeys(db, catalog);
  const tokens = new Tokens(
    saleKeys,
    new Presales(stores),
    views,
    clock,
    config.FLASHGATE_TOKEN_SECONDS * 1000,
  );

  const abuseSignals = new AbuseSignals(stores.jobsDb);
  const wrongAnswers = new WrongAnswers(stores);
  const challenges = new Challenges(
    providersOf(config, stores, onStop),
    wrongAnswers,
    new ChallengeQuota(stores),
    clock,
    config.FLASHGATE_CHALLENGE_SECONDS * 1000,
  );
  const guard = challengeGuard({ rateLimit, blocks }, entrance, stores.durability);
  const tokenChallenges = new TokenChallengeIssuer(tokens, challenges, guard, clock);
  const accessFeed = new AccessFeed(catalog, tokens, tokenChallenges);
  const verifier = new ChallengeVerifier(challenges, wrongAnswers, (...answer) =>
    abuseSignals.note(...answer),
  );
  const fairLineCommands = new FairLineCommandQueue(db, (saleId) => pubSub.publish('lineChanged', saleId));

  const uptime = new Uptime(stores);
  const orderReader = new OrderReader(db);
  const orderFeed = new OrderFeed(stores);
  const batchers = new PurchaseBatchers({ stores, gate, walletGate });
  const activity = new Activity(
    stores,
    (id) => catalog.knowsSale(id),
    () => accessFeed.countOnline(),
  );
  for (const part of [entrance, settings, abuseSignals, orderFeed, activity, pubSub])
    onStop(() => part.stop());

  catalog.on('stale', () => sharedReplies.forget());
  catalog.on('edited', () => pubSub.publish('catalogEdited', null));
  pubSub.on('catalogEdited', () => catalog.forget());
  pubSub.on('lineChanged', (saleId) => accessFeed.fairLineChanged(saleId));
  pubSub.on('ordersChanged', (changes) => {
    for (const [saleId, buyerIds, orderIds] of changes) {
      orderFeed.changed(saleId, buyerIds, orderIds);
      accessFeed.fairLineChanged(saleId);
    }
  });
  pubSub.onGap(() => {
    catalog.forget();
    orderFeed.refreshAll();
  });
  clock.on('stepped', () => catalog.forget());
  stores.primary.on('replaced', () => {
    for (const cache of [catalog, settings, saleKeys, batchers, walletGate]) cache.forget();
    views.forgetAll();
    orderFeed.refreshAll();
  });
  await Promise.all([settings.start(), pubSub.start()]);

  return {
    config,
    stores,
    backOfficeDb,
    durability: stores.durability,
    pubSub,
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
    tokenChallenges,
    verifier,
    orderReader,
    orderFeed,
    batchers,
    activity,
    uptime,
    saleFeed: new SaleFeed(catalog, clock),
    wallets: new Wallets(stores, walletGate),
    fairLine: new FairLineService({ clock, catalog, tokens, views, verifier, commands: fairLineCommands }),
    orderCommands: new OrderCommandQueue(stores, orderReader, walletGate, () => uptime.stamp()),
    addressPolicy: new AddressPolicy(config.FLASHGATE_WEBHOOK_ALLOWED_NETWORKS),
  };
}
