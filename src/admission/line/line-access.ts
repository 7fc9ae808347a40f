import type { Line } from '../../stock/stock.js';
import { shortageOf } from '../../stock/stock.js';
import type { PurchaseAccess } from '../access-types.js';
import type { SaleKey } from '../sale-keys.js';
import { hasTag, tagOf } from '../sale-keys.js';
import { isInLine } from './entries.js';
import type { LineView, SeenEntry } from './line-view.js';

type State = PurchaseAccess['state'];

const STATES = { LEFT: 'NOT_IN_LINE', USED: 'TURN_USED', MISSED: 'TURN_MISSED', GRANTED: 'GRANTED' } as const;

/** Where a buyer stands in a sale that has not ended. */
export function stateInLine(line: LineView, entry: SeenEntry | undefined, isOpen: boolean): State {
  if (!entry) return 'NOT_IN_LINE';
  if (isInLine(entry) && !(isOpen && line.isDrawn)) return 'WAITING_FOR_START';
  if (entry.state !== 'WAITING') return STATES[entry.state];
  return shortageOf(line.sale.stock, entry.lines) === 'SOLD_OUT' ? 'SOLD_OUT' : 'IN_LINE';
}

const signTurn = (key: SaleKey, buyerId: string, turn: number, lines: Line[]): string =>
  key.derive('turn', buyerId, turn, ...lines.map(({ itemId, quantity }) => `${quantity} ${itemId}`).sort());

/** It names the turn and its lines, but no time: a pause moves the turn's end, so that is for Postgres to judge. */
export const turnToken = (key: SaleKey, buyerId: string, { turn, lines }: SeenEntry): string =>
  `${turn}.${tagOf(signTurn(key, buyerId, turn, lines))}`;

/** The turn that a token was made for, if it was made for this buyer and these lines. */
export function turnOf(token: string, key: SaleKey, buyerId: string, lines: Line[]): number | undefined {
  const [turn, tag = ''] = token.split('.');
  return hasTag(signTurn(key, buyerId, Number(turn), lines), tag) ? Number(turn) : undefined;
}
