import type { Access, Sale, SaleItem } from '../../src/client/index.js';
import type { Words } from './english.js';

/** What the main button says and does, and the line under it. With no action, the button is grey. */
export interface Offer {
  label: string;
  action?: 'SIGN_IN' | 'RELOAD' | 'BUY';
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
}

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
  if (!canSignIn) return { label: words.signInToBuy, note: words.signInAtShop };
  return {
    label: words.signInToBuy,
    action: 'SIGN_IN',
    note: standing === 'LAPSED' ? words.signInAgain : undefined,
  };
}

export function offerFor(situation: Situation, words: Words): Offer {
  const { phase, access, standing, charge } = situation;
  if (phase === 'ENDED' || access?.state === 'ENDED') return { label: words.endedButton };
  if (standing === 'BROKEN') return { label: words.reload, action: 'RELOAD', note: words.fault };
  if (standing !== 'SIGNED_IN') return signInOffer(situation, words);
  if (!access) return { label: words.loading };
  if (access.state === 'NOT_ELIGIBLE') return { label: words.invitedOnly, note: words.refusals.NOT_ELIGIBLE };
  if (phase === 'PAUSED' || phase === 'DRAFT') return { label: words.paused, note: words.pausedNote };
  if (access.state !== 'GRANTED') return { label: words.notStarted, note: words.stayHere };
  const label = charge ? words.buyFor(charge) : words.buyNow;
  return stockOffer(situation, words) ?? { label, action: 'BUY', note: words.saleIsOpen };
}
