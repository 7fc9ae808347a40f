import { startApp } from '../../app.js';
import { readConfig, readStoreConfig } from '../../infra/config.js';
import { SetupError } from '../../infra/errors.js';
import type { OnStop } from '../../infra/lifetime.js';
import { dataFolder, storedSecret } from '../embedded/folders.js';
import { provideStores } from '../embedded/index.js';
import { demoRoutes, isLoopbackHost, PAGE_SIGN_IN_PATH } from './demo-routes.js';
import { DemoRush } from './demo-rush.js';
import { type DemoOptions, instructionsFor, printUpdates, runCrowd, seedDemoSale } from './demo-sale.js';

export async function demo(options: DemoOptions, onStop: OnStop): Promise<void> {
  const { env } = process;
  const folder = dataFolder(readStoreConfig(env).FLASHGATE_DATA_DIR, 'demo');
  const jwtSecret = env.FLASHGATE_JWT_SECRET || storedSecret(folder, 'demo-jwt-secret');
  const config = readConfig({
    FLASHGATE_SHOP_NAME: 'Flashgate demo',
    FLASHGATE_SIGN_IN_URL: PAGE_SIGN_IN_PATH,
    // At `info`, every simulated payment would be a line in the terminal.
    FLASHGATE_LOG_LEVEL: 'warn',
    ...env,
    FLASHGATE_ADMIN_TOKEN: env.FLASHGATE_ADMIN_TOKEN || storedSecret(folder, 'demo-admin-token'),
    FLASHGATE_JWT_SECRET: jwtSecret,
  });
  if (!isLoopbackHost(config.HOST)) {
    throw new SetupError(
      'The demo signs in anyone, so HOST must be a loopback address. Use "flashgate serve" to go public.',
    );
  }

  // The routes are needed before the port is known, and are not called until it is.
  const admin = { url: '', bearer: () => config.FLASHGATE_ADMIN_TOKEN };
  const rush = new DemoRush(admin, jwtSecret);
  const routes = demoRoutes({ admin, jwtSecret, rush });
  const app = await startApp(config, await provideStores(config, folder, onStop), routes);
  onStop(app.stop);
  onStop(() => rush.stop());
  const url = `${app.origin}/graphql`;
  admin.url = url;
  const sale = await seedDemoSale(admin, options);
  const instructions = instructionsFor(app.origin, sale);
  const adminToken = env.FLASHGATE_ADMIN_TOKEN ? 'as in FLASHGATE_ADMIN_TOKEN' : config.FLASHGATE_ADMIN_TOKEN;
  console.log(`${instructions}\n  Admin token  ${adminToken}\n  Data folder  ${folder}\n`);
  console.log(`It opens in ${options.opensIn} s, with ${options.crowd} simulated buyers. Ctrl-C stops it.\n`);
  printUpdates(url, sale.id, onStop);
  if (options.crowd > 0)
    runCrowd(url, jwtSecret, sale, options.crowd, onStop).catch((error: Error) => console.log(error.message));
}
