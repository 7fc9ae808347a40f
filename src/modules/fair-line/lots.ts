import { hash } from 'node:crypto';

// The draw's formulas. `flashgate verify-draw` checks the server with them, and docs/guides/fair-line.md describes them.

export const hashOfSeed = (seed: string): string => hash('sha256', seed);

/** Lower lots go first. */
export const lotOf = (seed: string, ticket: string): string =>
  hash('sha256', `${seed}:${ticket}`).slice(0, 32);
