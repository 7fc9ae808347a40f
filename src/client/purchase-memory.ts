import type { PurchaseInput } from './documents.js';

export interface KeyValueStore {
  getItem(name: string): string | null;
  setItem(name: string, value: string): void;
  removeItem(name: string): void;
}

const keyOf = (number: number): string => `client-order-${number}`;
const numberOf = (key: string): number => Number(/^client-order-(\d{1,9})$/.exec(key)?.[1] ?? 0);

export const keyAfter = (key: string): string => keyOf(numberOf(key) + 1);

/** Keeps idempotency keys and the pending purchase, so that a retry, a reload or another tab cannot order twice. */
export class PurchaseMemory {
  private lastNumber = 0;
  /** Reused until the caller has a result, even if its order has already arrived by subscription or poll. */
  private unsettledKey?: string;
  private readonly name: string;

  constructor(
    private readonly saleId: string,
    private readonly store?: KeyValueStore,
  ) {
    this.name = `flashgate:unsettled:${saleId}`;
  }

  /**
   * Keys are scoped to the buyer and the sale, so they can simply count the buyer's orders. Any tab or
   * device that has not yet seen an order then repeats its key, and gets that order in place of a second.
   */
  get nextKey(): string {
    return this.unsettledKey ?? keyOf(this.lastNumber + 1);
  }

  spend(key: string): void {
    this.lastNumber = Math.max(this.lastNumber, numberOf(key));
  }

  /** A purchase that was sent, and whose outcome is not known. */
  get unsettled(): PurchaseInput | undefined {
    const input = this.withStore((store): PurchaseInput | null =>
      JSON.parse(store.getItem(this.name) ?? 'null'),
    );
    return input?.saleId === this.saleId ? input : undefined;
  }

  set unsettled(input: PurchaseInput | undefined) {
    this.unsettledKey = input?.idempotencyKey;
    this.withStore((store) =>
      input ? store.setItem(this.name, JSON.stringify(input)) : store.removeItem(this.name),
    );
  }

  /** Storage can be missing, forbidden, full or corrupt. None of these should stop a purchase. */
  private withStore<Value>(use: (store: KeyValueStore) => Value): Value | undefined {
    try {
      return use(this.store ?? (globalThis as unknown as { localStorage: KeyValueStore }).localStorage);
    } catch {
      return undefined;
    }
  }
}
