import { hash } from 'node:crypto';
import { Prisma } from '../postgres/database.js';

const LENGTH = 24;

/** What stands for a buyer in Redis. Their id never gets there, so an erasure has nothing to remove. */
export const pseudonymOf = (buyerId: string): string => hash('sha256', buyerId).slice(0, LENGTH);

/** The same, of a column named `buyer_id`. */
export const PSEUDONYM = Prisma.raw(`left(encode(sha256(convert_to(buyer_id, 'UTF8')), 'hex'), ${LENGTH})`);
