import type { z } from 'zod';
import { isStorable } from '../../api/input.js';
import { SetupError } from '../../infra/errors.js';

const MAX_PROBLEMS_SHOWN = 20;

/** An entry in a file. `place` says where it is in messages, such as "items.csv, row 4". */
export interface Placed {
  readonly place: string;
}

/** A problem with one entry. Its message is printed after the entry's place. */
export class Problem extends Error {}

export const quoted = (text: string): string =>
  JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);

/** Reads every entry, and reports all problems together, so that the user can fix the file in one edit. */
export function readEach<Entry extends Placed, Value>(
  entries: Entry[],
  read: (entry: Entry, index: number) => Value,
): Value[] {
  const values: Value[] = [];
  const problems: string[] = [];
  for (const [index, entry] of entries.entries()) {
    try {
      values.push(read(entry, index));
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (problems.length === MAX_PROBLEMS_SHOWN) {
        problems.push(`There are more problems, from ${entry.place} on.`);
        break;
      }
      problems.push(`${entry.place}: ${error.message}.`);
    }
  }
  if (problems.length > 0) throw new SetupError(problems.join('\n'));
  return values;
}

/** Validates a value with one of the API's rules. `names` maps the API's field names to the file's. */
export function validated<Value>(
  rule: z.ZodType<Value>,
  value: unknown,
  names: Record<string, string> = {},
): Value {
  const result = rule.safeParse(value);
  if (result.success) return result.data;
  const [{ path, message }] = result.error.issues as [z.core.$ZodIssue];
  const field = String(path[0] ?? '');
  throw new Problem(`${names[field] ?? field} ${message}`);
}

export function storable(text: string): string {
  if (isStorable(text)) return text;
  throw new Problem(`${quoted(text)} has a NUL or an unpaired surrogate`);
}

/** Returns a check that fails for a key that an earlier entry had. */
export function uniqueKeyCheck(name: string): (key: string, entry: Placed) => void {
  const firsts = new Map<string, Placed>();
  return (key, entry) => {
    const first = firsts.get(key);
    if (first) throw new Problem(`${name} ${quoted(key)} is also in ${first.place}`);
    firsts.set(key, entry);
  };
}
