import { LRUCache } from 'lru-cache';
import { canonicalValue, claimValues, isEmptyClaim } from '../../api/claims.js';
import type { Buyer } from '../../api/context.js';
import type { MaybePromise } from '../../infra/maybe-promise.js';
import type { Stores } from '../../infra/stores.js';
import type { Presale, SaleRecord } from '../catalog/index.js';
import { PresaleCopy } from './presale-copy.js';

export const MAX_LISTED_BUYERS = 1_000_000;

/** Who may enter one presale. */
export class Allowlist {
  private readonly values?: Set<string>;

  constructor(
    private readonly presale: Presale,
    readonly listed: PresaleCopy,
    /** The sale's `presaleVersion` that both the rule and the list have reached. */
    readonly version: number,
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
  private readonly lists = new LRUCache<string, Allowlist>({
    max: 1000,
    maxSize: 3 * MAX_LISTED_BUYERS,
    sizeCalculation: ({ listed }) => listed.size + 1,
  });
  /** The read in progress for each sale. A sale has at most one. */
  private reads = new Map<string, { version: number; allowlist: Promise<Allowlist> }>();

  constructor(private readonly stores: Pick<Stores, 'db' | 'primary'>) {
    // A failover may have lost commits. Postgres would then reuse their versions for other changes.
    stores.primary.on('replaced', () => {
      this.lists.clear();
      this.reads = new Map();
    });
  }

  /** Undefined for a sale that is open to all. Returns the same object until the rule or the list changes. */
  allowlistOf(sale: SaleRecord): MaybePromise<Allowlist | undefined> {
    if (!sale.presale) return undefined;
    const known = this.lists.get(sale.id);
    return known && known.version >= sale.presaleVersion ? known : this.update(sale);
  }

  private async update(sale: SaleRecord): Promise<Allowlist> {
    for (let running = this.reads.get(sale.id); running; running = this.reads.get(sale.id)) {
      if (running.version >= sale.presaleVersion) return running.allowlist;
      await running.allowlist;
    }
    const allowlist = this.read(sale);
    this.reads.set(sale.id, { version: sale.presaleVersion, allowlist });
    return allowlist;
  }

  private async read({ id, presale, presaleVersion }: SaleRecord): Promise<Allowlist> {
    const { reads } = this;
    try {
      const copy = await (this.lists.get(id)?.listed ?? new PresaleCopy(this.stores.db, id)).catchUp();
      const version = Math.min(presaleVersion, copy.presaleVersion);
      const allowlist = new Allowlist(presale as Presale, copy, version);
      if (reads === this.reads) this.lists.set(id, allowlist);
      return allowlist;
    } finally {
      reads.delete(id);
    }
  }
}
