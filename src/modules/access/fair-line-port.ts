import type { PurchaseAccess } from './access-types.js';
import type { SaleKey } from './sale-keys.js';

/** What `Tokens` needs to know about one sale's fair line. The fair-line module implements it. */
export interface FairLineAccess {
  /** Whether the sale has started, according to a read that is newer than the cached sale. */
  readonly isDrawn: boolean;
  /** Resolves once this includes every change that was committed before the call, and knows the buyer. */
  refresh(buyerId: string | null): Promise<unknown>;
  /** The methods below answer only for a buyer who is known. A buyer is forgotten after some seconds without use. */
  knows(buyerId: string): boolean;
  /** Returns the same object until the buyer's entry changes. */
  entryOf(buyerId: string): object | undefined;
  stateOf(buyerId: string, isOpen: boolean): PurchaseAccess['state'];
  /** Undefined for a buyer who has never joined. `key` must be set if the state is GRANTED. */
  accessOf(buyerId: string, state: PurchaseAccess['state'], key?: SaleKey): PurchaseAccess | undefined;
}

export interface FairLines {
  fresh(saleId: string, buyerId: string | null): Promise<FairLineAccess>;
  forget(saleId: string): void;
}
