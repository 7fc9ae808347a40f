import { LRUCache } from 'lru-cache';
import type { Buyer } from '../api/context.js';
import type { Presale, SaleRecord } from '../catalog/records.js';
import type { Db } from '../platform/database.js';

export const MAX_LISTED_BUYERS = 1_000_000;

/** Who may enter one presale. */
export class GuestList {
  constructor(
    private readonly presale: Presale,
    readonly listed: Set<string>,
  ) {}

  admits({ buyerId, claims }: Buyer): boolean {
    if (this.listed.has(buyerId)) return true;
    const { claim, values } = this.presale;
    if (!claim || !Object.hasOwn(claims, claim)) return false;
    const held = [claims[claim]].flat().filter((value) => typeof value !== 'object');
    return held.some((value) => (values ? values.includes(String(value)) : value && value !== 'false'));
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
