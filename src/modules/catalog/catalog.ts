import { EventEmitter } from 'node:events';
import { notFound } from '../../api/errors.js';
import { isId } from '../../api/input.js';
import { type Page, PageRequest } from '../../api/paging.js';
import { Loop } from '../../infra/jobs/loop.js';
import type { Stores } from '../../infra/stores.js';
import { readPublicProducts } from './products.js';
import { type Cached, ReadCache } from './read-cache.js';
import { readSalePages, readSales } from './read-sales.js';
import { nextPhaseChangeMs, type ProductRecord, type SaleRecord } from './records.js';

export const MAX_SALES_PER_PAGE = 100;

const NOTHING: Cached<never> = { value: null, expiresAtMs: Number.POSITIVE_INFINITY };

interface CatalogEvents {
  /** An admin changed something through this process. */
  edited: [];
  /** What was read before now may be wrong. */
  stale: [];
}

export interface SaleWatch {
  /** Calls the listener again now. */
  wake(): void;
  close(): void;
}

/** A cache of the products and sales that the public may see. A draft is treated as missing. */
export class Catalog extends EventEmitter<CatalogEvents> {
  private readonly products: ReadCache<ProductRecord>;
  private readonly sales: ReadCache<SaleRecord>;
  private readonly pages: ReadCache<Page<string>>;

  constructor(private readonly stores: Stores) {
    super();
    this.setMaxListeners(0);
    const { db } = stores;
    this.products = new ReadCache(stores, 'product', (ids) => readPublicProducts(db, ids));
    this.sales = new ReadCache(stores, 'sale', async (ids) => {
      return new Map([...(await readSales(db, ids))].filter(([, sale]) => sale.published));
    });
    this.pages = new ReadCache(stores, 'sales', async (keys) => {
      const requests = keys.map(
        (key) => new PageRequest(...(JSON.parse(key) as [number, string | null]), MAX_SALES_PER_PAGE),
      );
      const pages = await readSalePages(db, requests, false);
      return new Map(pages.map((page, index) => [keys[index] as string, page]));
    });
  }

  product(id: string): Cached<ProductRecord> | Promise<Cached<ProductRecord>> {
    return isId(id) ? this.products.get(id) : NOTHING;
  }

  sale(id: string): Cached<SaleRecord> | Promise<Cached<SaleRecord>> {
    return isId(id) ? this.sales.get(id) : NOTHING;
  }

  knowsSale(id: string): boolean {
    return this.sales.knows(id);
  }

  saleIds({ first, after }: PageRequest): Cached<Page<string>> | Promise<Cached<Page<string>>> {
    return this.pages.get(JSON.stringify([first, after]));
  }

  async requireSale(id: string): Promise<SaleRecord> {
    const { value } = await this.sale(id);
    if (!value) throw notFound('saleId', 'sale');
    return value;
  }

  /** Calls `listener` now, at the sale's start and end, after each edit, and when the cache expires. A draft is null. */
  watch(saleId: string, listener: (sale: SaleRecord | null, nowMs: number) => Promise<void>): SaleWatch {
    const { clock } = this.stores;
    const loop = new Loop('Watching a sale', async () => {
      const { value: sale, expiresAtMs } = await this.sale(saleId);
      const nowMs = clock.nowMs();
      await listener(sale, nowMs);
      return Math.min(expiresAtMs, sale ? nextPhaseChangeMs(sale, nowMs) : expiresAtMs) - clock.nowMs();
    }).wake();
    const wake = (): unknown => loop.wake();
    this.on('stale', wake);
    const close = (): void => {
      this.off('stale', wake);
      void loop.stop();
    };
    return { wake, close };
  }

  /** Awaits an admin's change, and then invalidates the caches of every process, even if the outcome is unknown. */
  async edit<T>(change: Promise<T>): Promise<T> {
    try {
      return await change;
    } finally {
      this.forget();
      this.emit('edited');
    }
  }

  forget(): void {
    for (const cache of [this.products, this.sales, this.pages]) cache.forget();
    this.emit('stale');
  }
}
