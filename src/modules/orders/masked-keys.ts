// A key or reference that the shop chose may contain a buyer's id. An erasure replaces such a key with
// its digest, by which a repeated call is still recognised.
import { hash } from 'node:crypto';

export const maskKey = (key: string): string => `erased-${hash('sha256', key)}`;

/** The forms in which a key may be stored. */
export const storedFormsOf = (key: string): string[] => [key, maskKey(key)];

export const isSameKey = (stored: string, given: string): boolean => storedFormsOf(given).includes(stored);
