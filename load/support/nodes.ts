import { type ChildProcess, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import pg from 'pg';
import { provideStores } from '../../src/cli/embedded/index.js';
import { readStoreConfig } from '../../src/infra/config.js';
import type { OnStop } from '../../src/infra/lifetime.js';
import { packageFile } from '../../src/infra/package-files.js';
import type { StoreUrls } from '../../src/infra/stores.js';
import type { Question } from './probe.js';

export function throwawayFolder(onStop: OnStop): string {
  const folder = mkdtempSync(join(tmpdir(), 'flashgate-'));
  onStop(() => rmSync(folder, { recursive: true, maxRetries: 5 }));
  return folder;
}

/** The stores named in the environment, or else embedded ones whose data is deleted afterwards. */
export function throwawayStores(onStop: OnStop): Promise<StoreUrls> {
  return provideStores(readStoreConfig(process.env), throwawayFolder(onStop), onStop);
}

export type Secrets = Record<'FLASHGATE_ADMIN_TOKEN' | 'FLASHGATE_JWT_SECRET', string>;

export const newSecrets = (): Secrets => ({
  FLASHGATE_ADMIN_TOKEN: randomBytes(24).toString('hex'),
  FLASHGATE_JWT_SECRET: randomBytes(24).toString('hex'),
});

export async function queryOnce<Row extends object>(
  url: string,
  sql: string,
  values?: unknown[],
): Promise<Row[]> {
  const client = new pg.Client(url);
  await client.on('error', () => {}).connect();
  try {
    return (await client.query<Row>(sql, values)).rows;
  } finally {
    await client.end();
  }
}

/** A new database on the same server, so that a run leaves whatever else is there alone. */
export async function throwawayDatabase(serverUrl: string, onStop: OnStop): Promise<string> {
  const name = `flashgate_${randomBytes(6).toString('hex')}`;
  await queryOnce(serverUrl, `CREATE DATABASE ${name} ENCODING 'UTF8' TEMPLATE template0`);
  onStop(() => queryOnce(serverUrl, `DROP DATABASE ${name} WITH (FORCE)`));
  return Object.assign(new URL(serverUrl), { pathname: name }).href;
}

export interface Node {
  url: string;
  process: ChildProcess;
  kill(signal: NodeJS.Signals): Promise<void>;
}

const running = new Map<ChildProcess, NodeJS.Signals>();
process.on('exit', () => {
  for (const [child, signal] of running) child.kill(signal);
});

/** Kills the child when this process exits, so that an interrupted run leaves nothing. Resolves when the child exits. */
export function killOnExit(child: ChildProcess, signal: NodeJS.Signals): Promise<unknown> {
  running.set(child, signal);
  return once(child, 'exit').then(() => running.delete(child));
}

type Log = 'inherit' | 'ignore' | 'pipe';
export const SERVE = [packageFile('dist/src/cli/main.js'), 'serve'];

/** Runs `flashgate serve` in a process of its own, on a free port. */
export const startNode = (
  env: NodeJS.ProcessEnv,
  nodeArgs: string[] = [],
  log: Log = 'inherit',
): Promise<Node> => startServerProcess([...nodeArgs, ...SERVE], env, log);

/** For any Node program that prints where it is listening. */
export async function startServerProcess(
  args: string[],
  env: NodeJS.ProcessEnv,
  log: Log,
  program = process.execPath,
): Promise<Node> {
  const child = spawn(program, args, {
    env: { ...process.env, HOST: '127.0.0.1', PORT: '0', ...env },
    stdio: ['ignore', 'pipe', log, 'ipc'],
  });
  const exited = killOnExit(child, 'SIGKILL');
  const kill = async (signal: NodeJS.Signals): Promise<void> => {
    child.kill(signal);
    await exited;
  };
  for await (const line of createInterface({ input: child.stdout as Readable })) {
    const url = /listening on (\S+)/.exec(line)?.[1];
    if (url) return { url, process: child, kill };
  }
  throw new Error('The server exited before it listened.');
}

/** Node's arguments for a server whose memory or processor time will be asked for. */
export const WITH_PROBE = ['--expose-gc', '--import', new URL('./probe.js', import.meta.url).href];

export async function askProbe(node: Node, question: Question, argument = ''): Promise<number> {
  node.process.send([question, argument]);
  return (await once(node.process, 'message'))[0] as number;
}

export const liveMegabytes = (node: Node): Promise<number> => askProbe(node, 'memory');
export const cpuMicroseconds = (node: Node): Promise<number> => askProbe(node, 'cpu');
