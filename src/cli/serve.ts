import cluster from 'node:cluster';
import { startApp } from '../app.js';
import { readConfig } from '../infra/config.js';
import type { OnStop } from '../infra/lifetime.js';
import { dataFolder } from './embedded/folders.js';
import { provideStores } from './embedded/index.js';
import { startWorkers } from './workers.js';

export async function serve(onStop: OnStop): Promise<void> {
  const config = readConfig(process.env);
  const folder = dataFolder(config.FLASHGATE_DATA_DIR, 'serve');
  const urls = await provideStores(config, folder, onStop);
  const startOne = async (): Promise<string> => {
    const app = await startApp(config, urls);
    onStop(app.stop);
    return app.origin;
  };
  if (cluster.worker) return void cluster.worker.send({ origin: await startOne() });

  const { FLASHGATE_WORKERS: workers, FLASHGATE_ROLE: role } = config;
  const { origin, allUp } =
    workers > 1
      ? await startWorkers(workers, urls, onStop)
      : { origin: await startOne(), allUp: Promise.resolve() };
  if (!config.FLASHGATE_SIGN_IN_URL && role !== 'background')
    console.log("FLASHGATE_SIGN_IN_URL is not set, so the buyer's page shows sales but signs nobody in.");
  if (!config.DATABASE_URL || !config.REDIS_URL) console.log(`Embedded servers keep their data in ${folder}`);
  void allUp.then(() =>
    console.log(`Flashgate is listening on ${origin}/${role === 'background' ? 'readyz' : 'graphql'}`),
  );
}
