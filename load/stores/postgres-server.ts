import { execFile } from 'node:child_process';
import { chownSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { isRoot, writePrivate } from '../../src/cli/embedded/folders.js';
import { postgres } from '../../src/cli/embedded/postgres.js';
import type { Need } from '../../src/cli/embedded/programs.js';
import { findOrInstall } from '../../src/cli/embedded/programs.js';
import { freePort } from '../../src/cli/embedded/server-process.js';
import type { OnStop } from '../../src/infra/lifetime.js';
import { throwawayFolder } from '../support/nodes.js';
import { until } from '../support/until.js';
import { Daemon } from './daemon.js';

export interface PostgresServer {
  url: string;
  /** Stops it with no checkpoint, so that it comes back through crash recovery. */
  crash(): Promise<void>;
  start(): Promise<void>;
  /** Starts a copy of it as a standby, which streams from `streamUrl`. */
  startStandby(streamUrl: string, onStop: OnStop): Promise<PostgresServer>;
}

export const startPostgres = (onStop: OnStop, settings: string[] = []): Promise<PostgresServer> =>
  startIn(throwawayFolder(onStop), settings, onStop);

async function startIn(folder: string, settings: string[], onStop: OnStop): Promise<PostgresServer> {
  const { command, url, user } = await postgres.prepare(folder, await freePort());
  const daemon = new Daemon(
    [...command, ...settings.flatMap((setting) => ['-c', setting])],
    join(folder, 'log'),
    user,
  );
  const start = async (): Promise<void> => {
    daemon.start();
    await until('Postgres answers', () => postgres.answers(url));
  };
  const crash = (): Promise<void> => daemon.kill('SIGQUIT');
  const startStandby = async (streamUrl: string, onStandbyStop: OnStop): Promise<PostgresServer> => {
    const copy = throwawayFolder(onStandbyStop);
    writePrivate(copy, 'postgres.password', new URL(url).password);
    if (user) chownSync(copy, user.uid, user.gid);
    const options = ['--write-recovery-conf', '--checkpoint=fast', '--no-sync', '--no-manifest'];
    await promisify(execFile)(
      join(dirname(realpathSync(command[0] as string)), 'pg_basebackup'),
      [...options, `--dbname=${url}`, `--pgdata=${join(copy, 'postgres')}`],
      { ...user, cwd: '/' },
    );
    return startIn(copy, [...settings, `primary_conninfo=${streamUrl}`], onStandbyStop);
  };
  onStop(crash);
  await start();
  return { url, start, crash, startStandby };
}

const PGBOUNCER: Need = {
  title: 'PgBouncer',
  commands: ['pgbouncer'],
  accepts: () => true,
  apt: 'pgbouncer',
  brew: 'pgbouncer',
};

/** Puts PgBouncer, in transaction mode, in front of every database of a server. Returns the URL through it. */
export async function startPgBouncer(serverUrl: string, poolSize: number, onStop: OnStop): Promise<string> {
  const folder = throwawayFolder(onStop);
  const { hostname, port, username, password } = new URL(serverUrl);
  const url = Object.assign(new URL(serverUrl), { host: `127.0.0.1:${await freePort()}` });
  const settings = `[databases]
* = host=${hostname} port=${port || 5432}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${url.port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = ${writePrivate(folder, 'users', `"${username}" "${password}"\n`)}
pool_mode = transaction
default_pool_size = ${poolSize}
max_client_conn = 1000
${isRoot ? 'user = nobody' : ''}
`;
  const { path } = await findOrInstall(PGBOUNCER);
  const daemon = new Daemon(
    [path, writePrivate(folder, 'pgbouncer.ini', settings)],
    join(folder, 'log'),
  ).start();
  onStop(() => daemon.kill('SIGKILL'));
  await until('PgBouncer answers', () => postgres.answers(url.href));
  return url.href;
}
