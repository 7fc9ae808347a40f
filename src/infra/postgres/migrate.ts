import { createHash, randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { SetupError } from '../errors.js';
import { packageFile } from '../package-files.js';
import { createSqlFunctions, hasSqlFunctions } from './sql-functions.js';

// The lock, table and checksums are Prisma's own, so `prisma migrate` works on the same database.
const PRISMA_MIGRATE_LOCK = 72707369;
const HISTORY_TABLE = `
  CREATE TABLE IF NOT EXISTS _prisma_migrations (
    id varchar(36) PRIMARY KEY,
    checksum varchar(64) NOT NULL,
    finished_at timestamptz,
    migration_name varchar(255) NOT NULL,
    logs text,
    rolled_back_at timestamptz,
    started_at timestamptz NOT NULL DEFAULT now(),
    applied_steps_count integer NOT NULL DEFAULT 0
  )`;

interface Migration {
  name: string;
  sql: string;
  checksum: string;
}

function readMigrations(): Migration[] {
  const folder = packageFile('prisma/migrations');
  return readdirSync(folder)
    .filter((name) => /^\d/.test(name))
    .sort()
    .map((name) => {
      const sql = readFileSync(join(folder, name, 'migration.sql'), 'utf8');
      return { name, sql, checksum: createHash('sha256').update(sql).digest('hex') };
    });
}

async function readPending(client: pg.Client): Promise<Migration[]> {
  const { rows } = await client.query<{ name: string; checksum: string }>(
    'SELECT migration_name AS name, checksum FROM _prisma_migrations WHERE finished_at IS NOT NULL',
  );
  return readMigrations().filter(({ name, checksum }) => {
    const applied = rows.find((row) => row.name === name);
    if (applied && applied.checksum !== checksum)
      throw new SetupError(`Migration ${name} differs from the one applied to this database.`);
    return !applied;
  });
}

async function applyPending(client: pg.Client): Promise<void> {
  await client.query(HISTORY_TABLE);
  for (const { name, sql, checksum } of await readPending(client)) {
    await client.query(sql).catch((error: Error) => {
      throw new SetupError(`Migration ${name} failed, and nothing was changed: ${error.message}`);
    });
    await client.query(
      `INSERT INTO _prisma_migrations (id, checksum, migration_name, finished_at, applied_steps_count)
       VALUES ($1, $2, $3, now(), 1)`,
      [randomUUID(), checksum, name],
    );
  }
}

async function connect(url: string): Promise<pg.Client> {
  const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 5000 });
  await client.connect().catch((error: NodeJS.ErrnoException) => {
    throw new SetupError(`Cannot connect to Postgres (DATABASE_URL): ${error.message || error.code}`);
  });
  return client;
}

/** For commands that do not migrate. Migrating the wrong database would make it look like an empty shop. */
export async function requireMigrated(url: string): Promise<void> {
  const client = await connect(url);
  const isMigrated = await readPending(client)
    .then(
      (pending) => pending.length === 0 && hasSqlFunctions(client),
      () => false,
    )
    .finally(() => client.end());
  if (!isMigrated)
    throw new SetupError('DATABASE_URL names a database that this version of Flashgate has not run on.');
}

/** Brings the database up to date in one transaction. Processes that start together do this one at a time. */
export async function migrate(url: string): Promise<void> {
  const client = await connect(url);
  try {
    const { rows } = await client.query<{ server_encoding: string }>('SHOW server_encoding');
    // In any other encoding one buyer's text could fail a whole batch of orders.
    if (rows[0]?.server_encoding !== 'UTF8') throw new SetupError('The database must be encoded in UTF8.');
    await client.query(
      `BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(${PRISMA_MIGRATE_LOCK})`,
    );
    await applyPending(client);
    if (!(await hasSqlFunctions(client))) await createSqlFunctions(client);
    await client.query('COMMIT');
  } finally {
    await client.end();
  }
}
