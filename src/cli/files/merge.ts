import { isDeepStrictEqual } from 'node:util';

export interface Merged<Entry> {
  entries: Entry[];
  /** False if storing `entries` would change nothing. */
  differs: boolean;
  /** A line for each difference, and then the counts. */
  report: string[];
}

interface Merging<Entry> {
  keyOf(entry: Entry): string;
  describe(entry: Entry): string;
  /** If true, the file replaces the list. Otherwise entries that are not in the file stay, and new entries go last. */
  replace?: boolean;
}

export function merge<Entry>(
  stored: Entry[],
  given: Entry[],
  { keyOf, describe, replace }: Merging<Entry>,
): Merged<Entry> {
  const [storedByKey, givenByKey] = [stored, given].map(
    (entries) => new Map(entries.map((entry) => [keyOf(entry), entry])),
  ) as [Map<string, Entry>, Map<string, Entry>];
  const added = given.filter((entry) => !storedByKey.has(keyOf(entry)));
  const changed = given.filter((entry) => !isDeepStrictEqual(storedByKey.get(keyOf(entry)) ?? entry, entry));
  const removed = replace ? stored.filter((entry) => !givenByKey.has(keyOf(entry))) : [];
  const entries = replace
    ? given
    : [...stored.map((entry) => givenByKey.get(keyOf(entry)) ?? entry), ...added];
  const lines = (verb: string, some: Entry[]): string[] =>
    some.map((entry) => `${verb.padEnd(8)}${describe(entry)}`);
  return {
    entries,
    differs: !isDeepStrictEqual(entries, stored),
    report: [
      ...lines('add', added),
      ...lines('change', changed),
      ...lines('remove', removed),
      `${added.length} added, ${changed.length} changed, ${removed.length} removed; ${entries.length} in all.`,
    ],
  };
}
