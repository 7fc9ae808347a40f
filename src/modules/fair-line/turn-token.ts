import { hasTag, type SaleKey, tagOf } from '../access/index.js';
import type { Line } from '../inventory/index.js';
import type { FairLineEntry } from './entries.js';

const signTurn = (key: SaleKey, buyerId: string, turn: number, lines: Line[]): string =>
  key.derive('turn', buyerId, turn, ...lines.map(({ itemId, quantity }) => `${quantity} ${itemId}`).sort());

/** The token names the turn and its lines, but no time. A pause moves the end of a turn, so Postgres checks that. */
export const turnToken = (
  key: SaleKey,
  buyerId: string,
  { turn, lines }: Pick<FairLineEntry, 'turn' | 'lines'>,
): string => `${turn}.${tagOf(signTurn(key, buyerId, turn, lines))}`;

/** The turn that a token was made for, if it was made for this buyer and these lines. */
export function turnOf(token: string, key: SaleKey, buyerId: string, lines: Line[]): number | undefined {
  const [turn, tag = ''] = token.split('.');
  return hasTag(signTurn(key, buyerId, Number(turn), lines), tag) ? Number(turn) : undefined;
}
