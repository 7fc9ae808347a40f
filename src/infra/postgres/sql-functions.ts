import { hash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type pg from 'pg';
import { Prisma } from './database.js';

// The `.sql` files under src/ define Postgres functions and their types. They are code, not migrations: edit them in
// place. Each name gets a suffix that changes with the files, so two releases can run side by side during an upgrade.

const folder = fileURLToPath(new URL('../..', import.meta.url));
const source = readdirSync(folder, { recursive: true, encoding: 'utf8' })
  .filter((path) => path.endsWith('.sql'))
  .sort()
  .map((path) => readFileSync(join(folder, path), 'utf8'))
  .join('\n');
const suffix = `_${hash('sha1', source).slice(0, 8)}`;
const names = Array.from(source.matchAll(/^CREATE (?:FUNCTION|TYPE) (\w+)/gm), ([, name]) => name);

/** The name that a function or type from a `.sql` file has in Postgres. */
export function sqlName(name: string): Prisma.Sql {
  if (!names.includes(name)) throw new Error(`No .sql file defines ${name}.`);
  return Prisma.raw(name + suffix);
}

/** An array of one of those types. The rows' properties are named like its fields. */
export const sqlArray = (type: string, rows: object[]): Prisma.Sql =>
  Prisma.sql`ARRAY(SELECT r FROM jsonb_populate_recordset(NULL::${sqlName(type)}, ${JSON.stringify(rows)}::jsonb) r)`;

export async function hasSqlFunctions(client: pg.Client): Promise<boolean> {
  const { rowCount } = await client.query(
    'SELECT FROM pg_proc WHERE proname LIKE $1 AND pg_function_is_visible(oid)',
    [`%${suffix}`],
  );
  return Boolean(rowCount);
}

/** Run it in a transaction. */
export async function createSqlFunctions(client: pg.Client): Promise<void> {
  // So that a file can call a function of a later one.
  await client.query('SET LOCAL check_function_bodies = off');
  await client.query(source.replace(new RegExp(`\\b(${names.join('|')})\\b`, 'g'), `$1${suffix}`));
}
