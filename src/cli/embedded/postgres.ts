import { spawnSync } from 'node:child_process';
import { chmodSync, chownSync, existsSync, mkdtempSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { SetupError } from '../../infra/errors.js';
import { isRoot, readIfPresent, storedSecret, writePrivate } from './folders.js';
import { findOrInstall, type Need, type Program, programBeside } from './programs.js';
import type { Launch, ServerKind } from './server-process.js';

const OLDEST_MAJOR = 15;
const NEWEST_MAJOR = 18;
/** Postgres refuses to run as root. */
const user = isRoot ? { uid: 65_534, gid: 65_534 } : undefined;

/** A data folder opens only with the major version that made it. */
const need = (madeBy?: number): Need => ({
  title: madeBy ? `PostgreSQL ${madeBy}, which made this data folder` : `PostgreSQL ${OLDEST_MAJOR} or later`,
  commands: ['postgres'],
  accepts: (major) => (madeBy ? major === madeBy : major >= OLDEST_MAJOR),
  conda: `postgresql=${madeBy ?? NEWEST_MAJOR}`,
  apt: madeBy ? `postgresql-${madeBy}` : 'postgresql',
  brew: `postgresql@${madeBy ?? NEWEST_MAJOR}`,
  variable: 'DATABASE_URL',
});

function chownToPostgres(path: string): string {
  if (user) chownSync(path, user.uid, user.gid);
  return path;
}

function grantFolderAccess(folder: string): void {
  chmodSync(folder, statSync(folder).mode | 0o001);
  if (spawnSync('/bin/sh', ['-c', 'cd "$0"', folder], { ...user, cwd: '/' }).status === 0) return;
  throw new SetupError(
    `Postgres cannot run as root, and its user (uid ${user?.uid}) cannot reach ${folder}. ` +
      'Set FLASHGATE_DATA_DIR to a folder whose parents are open to others, such as /var/lib/flashgate/data.',
  );
}

/** Runs initdb in a temporary folder and then renames it, so that an interruption leaves no partial data folder. */
function initialise(program: Program, folder: string, password: string): void {
  const scratch = chownToPostgres(mkdtempSync(join(folder, 'initdb-')));
  const passwordFile = chownToPostgres(writePrivate(scratch, 'password', password));
  const args = ['--username=flashgate', '--auth=scram-sha-256', '--encoding=UTF8', '--locale=C'];
  args.push(`--pwfile=${passwordFile}`, join(scratch, 'data'));
  const initdb = spawnSync(programBeside(program, 'initdb'), args, { ...user, cwd: '/', encoding: 'utf8' });
  try {
    if (initdb.status !== 0) throw new SetupError(`initdb failed: ${initdb.error?.message ?? initdb.stderr}`);
    renameSync(join(scratch, 'data'), join(folder, 'postgres'));
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

/** Postgres trusts its lock file while any process has the id in it, even a zombie or an unrelated program. */
function clearStaleLock(data: string): void {
  const pid = readIfPresent(data, 'postmaster.pid')?.split('\n')[0];
  if (pid === undefined || !existsSync('/proc/self')) return;
  if (!readIfPresent(`/proc/${pid}`, 'cmdline')?.includes('postgres'))
    rmSync(join(data, 'postmaster.pid'), { force: true });
}

export const postgres: ServerKind = {
  name: 'postgres',

  async answers(url: string): Promise<boolean> {
    const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 2000 });
    try {
      await client.on('error', () => {}).connect();
      await client.end();
      return true;
    } catch {
      return false;
    }
  },

  async prepare(folder: string, port: number): Promise<Launch> {
    const data = join(folder, 'postgres');
    const madeBy = Number(readIfPresent(data, 'PG_VERSION')) || undefined;
    if (madeBy && !readIfPresent(folder, 'postgres.password')) {
      throw new SetupError(`${join(folder, 'postgres.password')} is missing, and the data there needs it.`);
    }
    const password = storedSecret(folder, 'postgres.password');
    if (user) grantFolderAccess(folder);
    const program = await findOrInstall(need(madeBy));
    if (!madeBy) initialise(program, folder, password);
    clearStaleLock(data);
    const settings = [
      'listen_addresses=127.0.0.1',
      `port=${port}`,
      'unix_socket_directories=',
      'max_connections=200',
    ];
    return {
      command: [program.path, '-D', data, ...settings.flatMap((setting) => ['-c', setting])],
      url: `postgresql://flashgate:${password}@127.0.0.1:${port}/postgres`,
      stopSignal: 'INT',
      user,
    };
  },
};
