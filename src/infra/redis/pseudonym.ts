import { hash } from 'node:crypto';
import { Prisma } from '../postgres/database.js';

const LENGTH = 24;

/** Identifies a buyer in Redis. Their id is never stored there, so erasing a buyer needs no change in Redis. */
export const pseudonymOf = (buyerId: string): string => hash('sha256', buyerId).slice(0, LENGTH);

/** `pseudonymOf` in SQL, for a column named `buyer_id`. */
export const PSEUDONYM = Prisma.raw(`left(encode(sha256(convert_to(buyer_id, 'UTF8')), 'hex'), ${LENGTH})`);
