import { type Access, holdsPlace, type Sale, type SaleItem } from '../../src/client/index.js';
import type { Words } from './english.js';

/** The main button's label and action, and the text under it. With no action, the button is disabled. */
export interface Offer {
  label: string;
  action?: 'SIGN_IN' | 'RELOAD' | 'BUY' | 'JOIN';
  note?: string;
}

export interface Situation {
  sale: Sale;
  phase: Sale['phase'];
  access?: Access;
  item?: SaleItem;
  standing: 'SIGNED_IN' | 'SIGNED_OUT' | 'LAPSED' | 'BROKEN';
  canSignIn: boolean;
  /** What pressing the button takes from the wallet, if it does. */
  charge?: string;
  /** Whether what is chosen differs from what the buyer is in line for. */
  isSwitching?: boolean;
}

/** The buyer's access, while they hold a place in a fair line. */
export const placeOf = ({ access, standing }: Pick<Situation, 'access' | 'standing'>): Access | undefined =>
  standing === 'SIGNED_IN' && holdsPlace(access) ? access : undefined;

function stockOffer({ sale, item }: Situation, words: Words): Offer | undefined {
  const wanted = item ? [item] : sale.items;
  const isAny = (items: SaleItem[], availability: SaleItem['availability']): boolean =>
    items.some((each) => each.availability === availability);
  if (isAny(wanted, 'AVAILABLE')) return undefined;
  if (isAny(wanted, 'ALL_HELD')) return { label: words.inBaskets, note: words.mayComeBack };
  if (isAny(sale.items, 'AVAILABLE')) return { label: words.soldOut, note: words.chooseOther };
  return { label: words.soldOut, note: isAny(sale.items, 'ALL_HELD') ? undefined : words.allGone };
}

function signInOffer({ standing, canSignIn }: Situation, words: Words): Offer {
  if (!canSignIn) return { label: words.signInToBuy, note: words.noSignIn };
  return {
    label: words.signInToBuy,
    action: 'SIGN_IN',
    note: standing === 'LAPSED' ? words.signInAgain : undefined,
  };
}

/** In a fair line, units that others hold are worth waiting for. */
function lineOffer(situation: Situation, { state }: Access, words: Words): Offer {
  const { phase, item, sale, isSwitching } = situation;
  const isGone = (item ? [item] : sale.items).every(({ availability }) => availability === 'SOLD_OUT');
  if (state === 'SOLD_OUT' && !isSwitching) return { label: words.soldOut, note: words.placeKept };
  if (holdsPlace(situation.access) && !isSwitching)
    return { label: words.inLine, note: state === 'IN_LINE' ? words.awaitingTurn : words.awaitingShuffle };
  if (isGone) return stockOffer(situation, words) as Offer;
  if (isSwitching) return { label: words.switchChoice, action: 'JOIN', note: words.switchNote };
  if (state === 'TURN_MISSED') return { label: words.joinAgain, action: 'JOIN', note: words.turnMissed };
  return {
    label: words.joinLine,
    action: 'JOIN',
    note: phase === 'SCHEDULED' ? words.joinEarly : words.joinLate,
  };
}

export function offerFor(situation: Situation, words: Words): Offer {
  const { phase, access, standing, charge } = situation;
  if (phase === 'ENDED' || access?.state === 'ENDED') return { label: words.endedButton };
  if (standing === 'BROKEN') return { label: words.reload, action: 'RELOAD', note: words.fault };
  if (standing !== 'SIGNED_IN') return signInOffer(situation, words);
  if (!access) return { label: words.loading };
  if (access.state === 'NOT_ELIGIBLE') return { label: words.invitedOnly, note: words.refusals.NOT_ELIGIBLE };
  const paused = { label: words.paused, note: words.pausedNote };
  const buy = { label: charge ? words.buyFor(charge) : words.buyNow, action: 'BUY' } as const;
  if (phase === 'DRAFT') return paused;
  const hasLine = situation.sale.admission === 'FAIR_LINE';
  // A line can be joined during a pause.
  if (hasLine && access.state !== 'GRANTED') return lineOffer(situation, access, words);
  if (phase === 'PAUSED') return paused;
  if (hasLine) return { ...buy, note: words.yourTurn };
  if (access.state !== 'GRANTED') return { label: words.notStarted, note: words.stayHere };
  return stockOffer(situation, words) ?? { ...buy, note: words.saleIsOpen };
}
