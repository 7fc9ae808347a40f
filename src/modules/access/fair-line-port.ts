import type { PurchaseAccess } from './access-types.js';
import type { SaleKey } from './sale-keys.js';

/** What giving out tokens needs to know of one sale's fair line. The fair-line module implements it. */
export interface FairLineAccess {
  /** Whether the start has passed, by a reading that is newer than the cached sale. */
  readonly isDrawn: boolean;
  /** Resolves once it has all that was committed before this call. */
  refresh(): Promise<unknown>;
  /** The same object, until the buyer's entry changes. */
  entryOf(buyerId: string): object | undefined;
  stateOf(buyerId: string, isOpen: boolean): PurchaseAccess['state'];
  /** Nothing for a buyer who has never joined. `key` must be set if the state is GRANTED. */
  accessOf(buyerId: string, state: PurchaseAccess['state'], key?: SaleKey): PurchaseAccess | undefined;
}

export interface FairLines {
  fresh(saleId: string): Promise<FairLineAccess>;
  forget(saleId: string): void;
}
