import 'reflect-metadata';
import { ApiError } from '../api/errors.js';
import { readStoreConfig } from '../infra/config.js';
import { SetupError } from '../infra/errors.js';
import { startInSteps } from '../infra/lifetime.js';
import { requireMigrated } from '../infra/postgres/migrate.js';
import { openStores } from '../infra/stores.js';
import { findProblems } from '../modules/reports/index.js';
import { dataFolder, requireData } from './embedded/folders.js';
import { provideStores } from './embedded/index.js';

export async function audit(saleId: string | undefined, { demo = false }: { demo?: boolean }): Promise<void> {
  const config = readStoreConfig(process.env);
  const folder = dataFolder(config.FLASHGATE_DATA_DIR, demo ? 'demo' : 'serve');
  if (!config.DATABASE_URL) requireData(folder, 'postgres', demo);
  if (!config.REDIS_URL) requireData(folder, 'redis', demo);
  const { problems, sales, stop } = await startInSteps(async (onStop) => {
    const urls = await provideStores(config, folder, onStop);
    await requireMigrated(urls.databaseUrl);
    const stores = await openStores(urls, onStop);
    return {
      problems: await findProblems(stores, saleId),
      sales: saleId ? 1 : await stores.backOfficeDb.sale.count(),
    };
  }).catch((error: unknown) => {
    throw error instanceof ApiError ? new SetupError(`There is no sale ${saleId}.`) : error;
  });
  await stop();
  console.log(problems.length > 0 ? problems.join('\n') : `Units and money add up. Sales checked: ${sales}.`);
  process.exitCode = problems.length > 0 ? 1 : 0;
}
