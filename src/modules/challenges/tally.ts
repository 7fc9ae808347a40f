/** How often something has happened to one buyer in one sale, and when it last did. */
export interface Tally {
  count: number;
  lastAtMs: number;
}

export const NO_TALLY: Tally = { count: 0, lastAtMs: 0 };

/** Reads `<count> <lastAtMs>`, as Redis holds it. */
export function parseTally(stored?: string): Tally {
  if (!stored) return NO_TALLY;
  const [count = 0, lastAtMs = 0] = stored.split(' ').map(Number);
  return { count, lastAtMs };
}
