import { LRUCache } from 'lru-cache';
import { canonicalValue, claimValues, isEmptyClaim } from '../api/claims.js';
import type { Buyer } from '../api/context.js';
import type { Presale, SaleRecord } from '../catalog/records.js';
import type { Db } from '../platform/database.js';

export const MAX_LISTED_BUYERS = 1_000_000;

/** Who may enter one presale. */
export class GuestList {
  private readonly values?: Set<string>;

  constructor(
    private readonly presale: Presale,
    readonly listed: Set<string>,
  ) {
    if (presale.values) this.values = new Set(presale.values.map(canonicalValue));
  }

  admits({ buyerId, claims }: Buyer): boolean {
    if (this.listed.has(buyerId)) return true;
    const { claim } = this.presale;
    if (!claim || !Object.hasOwn(claims, claim)) return false;
    return claimValues(claims[claim]).some((value) => this.values?.has(value) ?? !isEmptyClaim(value));
  }
}

/** Keeps whole lists in memory, since at the start every waiting buyer is looked up at once. */
export class Presales {
  private readonly lists: LRUCache<string, GuestList, SaleRecord>;

  constructor(db: Db) {
    this.lists = new LRUCache({
      max: 1000,
      maxSize: 3 * MAX_LISTED_BUYERS,
      sizeCalculation: (list) => list.listed.size + 1,
      ignoreFetchAbort: true,
      async fetchMethod(_key, _stale, { context: sale }) {
        const [{ ids }] = await db.$queryRaw<[{ ids: string[] | null }]>`
          SELECT json_agg(buyer_id) AS ids FROM presale_buyers WHERE sale_id = ${sale.id}::uuid`;
        return new GuestList(sale.presale as Presale, new Set(ids));
      },
    });
  }

  /** Nothing for a sale that is open to all. The same object comes back until the rules or the list change. */
  guestListOf(sale: SaleRecord): Promise<GuestList> | undefined {
    return sale.presale
      ? this.lists.forceFetch(`${sale.id}:${sale.presaleVersion}`, { context: sale })
      : undefined;
  }
}
