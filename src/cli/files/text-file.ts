import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { SetupError } from '../../infra/errors.js';

const MAX_FILE_MB = 128;

export interface Reading {
  encoding: string;
  /** Reports something about the file that is not an error. */
  note(text: string): void;
}

export async function readText(path: string, { encoding }: Reading): Promise<string> {
  const tooLarge = new SetupError(`${path} is larger than ${MAX_FILE_MB} MB.`);
  try {
    if ((await stat(path)).size > MAX_FILE_MB * 1e6) throw tooLarge;
    const decoder = new TextDecoderStream(encoding, { fatal: true });
    let text = '';
    for await (const piece of Readable.toWeb(createReadStream(path)).pipeThrough(decoder)) {
      text += piece;
      // `stat` gives no size for a pipe.
      if (text.length > MAX_FILE_MB * 1e6) throw tooLarge;
    }
    return text;
  } catch (error) {
    if (error === tooLarge) throw error;
    const { code, message } = error as NodeJS.ErrnoException;
    throw new SetupError(
      code === 'ERR_ENCODING_INVALID_ENCODED_DATA'
        ? `${path} is not ${encoding} text. Save it as "CSV UTF-8", or name its encoding: --encoding windows-1252, gb18030 or utf-16, for example.`
        : `Cannot read ${path}: ${message}`,
    );
  }
}
