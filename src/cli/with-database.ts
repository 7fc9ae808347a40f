import { readStoreConfig } from '../infra/config.js';
import { SetupError } from '../infra/errors.js';
import { type OnStop, startInSteps } from '../infra/lifetime.js';
import { connectDatabase, type Db } from '../infra/postgres/database.js';
import { isOutage } from '../infra/postgres/database-errors.js';
import { requireMigrated } from '../infra/postgres/migrate.js';
import type { PoolLimits } from '../infra/postgres/pool.js';
import { dataFolder, requireData } from './embedded/folders.js';
import { postgres } from './embedded/postgres.js';
import { startServer } from './embedded/server-process.js';

/** Long enough to import the longest allowed presale list on a slow disk. */
const STATEMENT_TIMEOUT_MS = 600_000;

async function databaseUrl(isDemo: boolean, onStop: OnStop): Promise<string> {
  const config = readStoreConfig(process.env);
  if (config.DATABASE_URL && isDemo)
    throw new SetupError('--demo is for the embedded database, but DATABASE_URL is set.');
  if (config.DATABASE_URL) return config.DATABASE_URL;
  const folder = dataFolder(config.FLASHGATE_DATA_DIR, isDemo ? 'demo' : 'serve');
  requireData(folder, 'postgres', isDemo);
  const server = await startServer(postgres, folder);
  onStop(server.stop);
  return server.url;
}

/** Runs `work` on the database that `serve`, or the demo, uses with the same environment. */
export async function withDatabase(
  { demo = false, planner }: { demo?: boolean } & Pick<PoolLimits, 'planner'>,
  work: (db: Db) => Promise<void>,
): Promise<void> {
  const { stop } = await startInSteps(async (onStop) => {
    const url = await databaseUrl(demo, onStop);
    await requireMigrated(url);
    const db = connectDatabase(url, {
      connections: 1,
      statementMs: STATEMENT_TIMEOUT_MS,
      byIndexOnly: false,
      planner,
    });
    onStop(() => db.$disconnect());
    await work(db).catch((error: unknown) => {
      throw isOutage(error)
        ? new SetupError('The connection to Postgres failed. It is safe to run the command again.')
        : error;
    });
    return {};
  });
  await stop();
}
