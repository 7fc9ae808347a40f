import { createWriteStream, existsSync, realpathSync, renameSync, rmSync, statSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { SetupError } from '../../infra/errors.js';
import { STOP_SIGNALS } from '../run.js';

/** Writes under a temporary name and then renames, so that a partial file is never mistaken for a complete one. */
async function writeWhole(pieces: AsyncIterable<string>, path: string): Promise<void> {
  const partial = `${path}.${process.pid}.partial`;
  const discard = (): void => rmSync(partial, { force: true });
  process.once('exit', discard);
  for (const signal of STOP_SIGNALS) process.once(signal, () => process.exit(130));
  await pipeline(pieces, createWriteStream(partial, { flags: 'wx', mode: 0o600 }));
  renameSync(partial, path);
}

/** Streams to a file that only this user can read, or to standard output if there is no path. */
export async function writeOutput(pieces: AsyncIterable<string>, path?: string): Promise<void> {
  try {
    if (!path) await pipeline(pieces, process.stdout);
    else if (!existsSync(path)) await writeWhole(pieces, path);
    else if (statSync(path).isFile()) await writeWhole(pieces, realpathSync(path));
    // A pipe or a device must not be replaced.
    else await pipeline(pieces, createWriteStream(path));
  } catch (error) {
    const { code, syscall, message } = error as NodeJS.ErrnoException;
    // The reader, such as `head`, has closed the pipe.
    if (code === 'EPIPE' && !path) return;
    throw syscall ? new SetupError(`Cannot write ${path ?? 'the output'}: ${message}`) : error;
  }
}
