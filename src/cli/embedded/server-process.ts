import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SetupError } from '../../infra/errors.js';
import type { Stoppable } from '../../infra/lifetime.js';
import { readIfPresent, writePrivate } from './folders.js';

/** How long to keep trying while an earlier server on the same folder is still shutting down. */
const RETRY_START_MS = 15_000;
/** How long a server that is running may take to answer, as when it replays its log after a crash. */
const RECOVERY_MS = 60_000;
const POLL_MS = 30;

/**
 * Runs the server until this process's end of the pipe closes. The kernel closes it even after
 * `kill -9`, so a server never outlives its command.
 */
const SUPERVISOR = `
  signal=$1; shift
  exec 3<&0
  "$@" </dev/null 3<&- & server=$!
  (read -r _ <&3; kill -s "$signal" "$server") & watcher=$!
  wait "$server"; kill "$watcher" 2>/dev/null`;

export interface Launch {
  command: string[];
  url: string;
  stopSignal: 'INT' | 'TERM';
  user?: { uid: number; gid: number };
}

export interface ServerKind {
  name: 'postgres' | 'redis';
  answers(url: string): Promise<boolean>;
  /** Prepares the data folder for a server on `port`. */
  prepare(folder: string, port: number): Promise<Launch>;
}

export interface EmbeddedServer extends Stoppable {
  url: string;
}

export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return port;
}

/** Resolves to undefined if the server exits before it answers, or never answers. */
async function launch(kind: ServerKind, folder: string): Promise<EmbeddedServer | undefined> {
  const { command, url, stopSignal, user } = await kind.prepare(folder, await freePort());
  const logFile = openSync(join(folder, `${kind.name}.log`), 'a', 0o600);
  // Detached, so that Ctrl-C reaches Flashgate alone, which finishes its purchases first.
  const child = spawn('/bin/sh', ['-c', SUPERVISOR, kind.name, stopSignal, ...command], {
    ...user,
    cwd: '/',
    detached: true,
    stdio: ['pipe', logFile, logFile],
  });
  closeSync(logFile);
  const exited = once(child, 'exit');
  const stop = async (): Promise<void> => {
    child.stdin?.destroy();
    await exited;
  };
  for (const giveUpAtMs = Date.now() + RECOVERY_MS; !(await kind.answers(url)); await sleep(POLL_MS)) {
    if (Date.now() > giveUpAtMs) await stop();
    if (child.exitCode !== null || child.signalCode !== null) return undefined;
  }
  writePrivate(folder, `${kind.name}.url`, url);
  return { url, stop };
}

/** Starts a server on the folder, or shares the one that another command already runs there. */
export async function startServer(kind: ServerKind, folder: string): Promise<EmbeddedServer> {
  const giveUpAtMs = Date.now() + RETRY_START_MS;
  do {
    const url = readIfPresent(folder, `${kind.name}.url`);
    if (url && (await kind.answers(url))) return { url, stop: async () => {} };
    const server = await launch(kind, folder);
    if (server) return server;
    await sleep(10 * POLL_MS);
  } while (Date.now() < giveUpAtMs);
  const lastLines = readIfPresent(folder, `${kind.name}.log`)?.trimEnd().split('\n').slice(-5).join('\n');
  throw new SetupError(`The embedded ${kind.name} in ${folder} did not start:\n${lastLines}`);
}
