import { hash } from 'node:crypto';

// The draw's arithmetic. The server and `flashgate verify-draw` share it, and docs/guides/fair-line.md states it.

export const hashOfSeed = (seed: string): string => hash('sha256', seed);

/** Lower lots go first. */
export const lotOf = (seed: string, ticket: string): string =>
  hash('sha256', `${seed}:${ticket}`).slice(0, 32);
