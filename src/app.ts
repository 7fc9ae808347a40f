import 'reflect-metadata';
import { startBackground } from './background.js';
import type { Config } from './infra/config.js';
import type { Stoppable } from './infra/lifetime.js';
import { startInSteps } from './infra/lifetime.js';
import { migrate } from './infra/postgres/migrate.js';
import type { StoreUrls } from './infra/stores.js';
import { openStores } from './infra/stores.js';
import { log } from './infra/telemetry/log.js';
import { createSchema } from './resolvers.js';
import { Operations } from './server/graphql/operations.js';
import type { Route } from './server/http/http-io.js';
import { pageRoutes } from './server/pages/page-routes.js';
import { listen } from './server/server.js';
import { startServices } from './services.js';
import { startWarmUp } from './warm-up.js';

export interface App extends Stoppable {
  origin: string;
}

/** Starts one node. Its parts are in services.ts, its resolvers in resolvers.ts, and its jobs in background.ts. */
export function startApp(
  config: Config,
  urls: StoreUrls,
  extraRoutes: Record<string, Route> = {},
): Promise<App> {
  log.level = config.FLASHGATE_LOG_LEVEL;
  return startInSteps(async (onStop) => {
    await migrate(urls.databaseUrl);
    const stores = await openStores(urls, onStop);
    stores.durability.start();
    onStop(() => stores.durability.stop());
    const services = await startServices(config, stores, onStop);
    if (config.FLASHGATE_ROLE !== 'api') startBackground(services, onStop);

    const schema = createSchema(services);
    const operations = new Operations(schema);
    if (config.FLASHGATE_ROLE !== 'background') await startWarmUp(services, operations, onStop);
    const routes = { ...pageRoutes(config), ...extraRoutes };
    const origin = await listen({ ...services, schema, operations, extraRoutes: routes }, onStop);
    if (config.FLASHGATE_ROLE !== 'background') {
      services.uptime.start();
      onStop(() => services.uptime.stop());
    }
    return { origin };
  });
}
