import 'reflect-metadata';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ApiError } from '../api/errors.js';
import { findProblems } from '../audit/audit.js';
import { readStoreConfig } from '../platform/config.js';
import { dataFolder } from '../platform/embedded/folders.js';
import { provideStores } from '../platform/embedded/index.js';
import { SetupError } from '../platform/errors.js';
import { startInSteps } from '../platform/lifetime.js';
import { requireMigrated } from '../platform/migrate.js';
import { openStores } from '../platform/stores.js';

export async function audit(saleId: string | undefined, { demo }: { demo?: boolean }): Promise<void> {
  const config = readStoreConfig(process.env);
  const folder = dataFolder(config.FLASHGATE_DATA_DIR, demo ? 'demo' : 'serve');
  // A new, empty store would pass.
  for (const [variable, store] of [
    ['DATABASE_URL', 'postgres'],
    ['REDIS_URL', 'redis'],
  ] as const) {
    if (config[variable] || existsSync(join(folder, store))) continue;
    throw new SetupError(
      `There is nothing to audit: ${variable} is not set, and ${folder} has no ${store} data.`,
    );
  }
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
