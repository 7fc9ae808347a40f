import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { SetupError } from '../../infra/errors.js';

export const isRoot = process.getuid?.() === 0;

// Under root, Postgres runs as another user, who cannot enter /root.
const dataHome = isRoot ? '/var/lib' : process.env.XDG_DATA_HOME || join(homedir(), '.local/share');
const cacheHome = isRoot ? '/var/cache' : process.env.XDG_CACHE_HOME || join(homedir(), '.cache');

export const programCache = join(cacheHome, 'flashgate');

/** The demo and the real server default to different folders, so demo data never reaches a shop. */
export function dataFolder(configured: string | undefined, purpose: 'demo' | 'serve'): string {
  return resolve(configured ?? join(dataHome, 'flashgate', purpose));
}

/** For commands that work on a shop's data. Without this check they would start an empty store and seem to succeed. */
export function requireData(folder: string, store: 'postgres' | 'redis', isDemo: boolean): void {
  if (existsSync(join(folder, store))) return;
  const variable = store === 'postgres' ? 'DATABASE_URL' : 'REDIS_URL';
  throw new SetupError(
    `${variable} is not set, and ${folder} has no ${store} data.${isDemo ? '' : ' For the demo, add --demo.'}`,
  );
}

/** Writes a file that only this user can read, whole or not at all. */
export function writePrivate(folder: string, name: string, text: string): string {
  const path = join(folder, name);
  try {
    mkdirSync(folder, { recursive: true });
    writeFileSync(`${path}.${process.pid}`, text, { mode: 0o600, flush: true });
  } catch (error) {
    throw new SetupError(`Cannot write to the data folder (FLASHGATE_DATA_DIR): ${(error as Error).message}`);
  }
  renameSync(`${path}.${process.pid}`, path);
  return path;
}

export function readIfPresent(folder: string, name: string): string | undefined {
  const path = join(folder, name);
  return existsSync(path) ? readFileSync(path, 'utf8') : undefined;
}

/** A random secret that is made on first use and kept in the folder. */
export function storedSecret(folder: string, name: string): string {
  const secret = readIfPresent(folder, name) ?? randomBytes(24).toString('hex');
  writePrivate(folder, name, secret);
  return secret;
}
