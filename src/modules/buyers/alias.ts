import { randomUUID } from 'node:crypto';
import { isId } from '../../api/input.js';

const ALIAS_PREFIX = 'erased-';

export const newAlias = (): string => ALIAS_PREFIX + randomUUID();

export const isErased = (buyerId: string): boolean =>
  buyerId.startsWith(ALIAS_PREFIX) && isId(buyerId.slice(ALIAS_PREFIX.length));
