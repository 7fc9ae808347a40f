import { hash } from 'node:crypto';

// The draw's formulas. The server and `flashgate verify-draw` share them, and docs/guides/fair-line.md describes them.

export const hashOfSeed = (seed: string): string => hash('sha256', seed);

/** Lower lots go first. */
export const lotOf = (seed: string, ticket: string): string =>
  hash('sha256', `${seed}:${ticket}`).slice(0, 32);
