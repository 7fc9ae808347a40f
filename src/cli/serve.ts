import { startApp } from '../app.js';
import { readConfig } from '../platform/config.js';
import { dataFolder } from '../platform/embedded/folders.js';
import { provideStores } from '../platform/embedded/index.js';
import type { OnStop } from '../platform/lifetime.js';

export async function serve(onStop: OnStop): Promise<void> {
  const config = readConfig(process.env);
  const folder = dataFolder(config.FLASHGATE_DATA_DIR, 'serve');
  const app = await startApp(config, await provideStores(config, folder, onStop));
  onStop(app.stop);
  if (!config.DATABASE_URL || !config.REDIS_URL) console.log(`Embedded servers keep their data in ${folder}`);
  console.log(`Flashgate is listening on ${app.origin}/graphql`);
}
