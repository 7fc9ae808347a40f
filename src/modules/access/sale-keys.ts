import { hash, randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { MaybePromise } from '../../infra/maybe-promise.js';
import type { Db } from '../../infra/postgres/database.js';
import type { Catalog, SaleRecord } from '../catalog/index.js';

/** Of the 43 characters of a derived value. */
const TAG_LENGTH = 22;

/** One sale's secret. */
export class SaleKey {
  private readonly prefix: string;

  constructor(secret: Uint8Array) {
    this.prefix = Buffer.from(secret).toString('base64url');
  }

  /**
   * 256 bits, as base64url, that only the key's holder can work out. The first part names the purpose; none holds a NUL.
   * SHA-3 cannot be extended, so with the key in front it is a MAC, at a third of the cost of an HMAC.
   */
  derive(...parts: (string | number)[]): string {
    return hash('sha3-256', `${this.prefix}\0${parts.join('\0')}`, 'base64url');
  }
}

/** The half of a derived value that may be shown, as a signature. */
export const tagOf = (derived: string): string => derived.slice(0, TAG_LENGTH);
/** The half that stays private. */
export const seedOf = (derived: string): Buffer => Buffer.from(derived.slice(TAG_LENGTH), 'base64url');

/** Takes as long wherever they differ. */
export function hasTag(derived: string, tag: string): boolean {
  let difference = tag.length ^ TAG_LENGTH;
  for (let i = 0; i < TAG_LENGTH; i++) difference |= derived.charCodeAt(i) ^ tag.charCodeAt(i);
  return difference === 0;
}

/** Makes each sale's secret at its opening. Until then there is nothing to steal or forge with. */
export class SaleKeys {
  private readonly keys = new LRUCache<string, SaleKey | Promise<SaleKey | undefined>>({ max: 10_000 });
  private readonly fairLineKeys = new LRUCache<string, SaleKey>({
    max: 10_000,
    ignoreFetchAbort: true,
    fetchMethod: async (id) => {
      const { lineSecret } = await this.db.sale.findUniqueOrThrow({
        where: { id },
        select: { lineSecret: true },
      });
      return new SaleKey(Buffer.from(lineSecret));
    },
  });

  constructor(
    private readonly db: Db,
    private readonly catalog: Catalog,
  ) {}

  /** Nothing before the start, whatever this process believes the start to be. */
  keyOf(sale: SaleRecord, nowMs: number): MaybePromise<SaleKey | undefined> {
    if (nowMs < sale.startsAtMs) return undefined;
    let key = this.keys.get(sale.id);
    if (!key) {
      key = this.open(sale.id);
      this.keys.set(sale.id, key);
    }
    return key;
  }

  /** Exists from the outset, and so must never sign a token. */
  fairLineKeyOf(sale: SaleRecord): Promise<SaleKey> {
    return this.fairLineKeys.forceFetch(sale.id);
  }

  /** Call it after a failover, which may have lost a sale's secret. */
  forget(): void {
    this.keys.clear();
  }

  private async open(saleId: string): Promise<SaleKey | undefined> {
    let row: { secret: Uint8Array } | undefined;
    try {
      [row] = await this.db.$queryRaw<{ secret: Uint8Array }[]>`
        UPDATE sales SET secret = coalesce(secret, ${randomBytes(32)})
        WHERE id = ${saleId}::uuid AND published AND starts_at <= clock_timestamp()
        RETURNING secret`;
    } finally {
      if (!row) this.keys.delete(saleId);
    }
    if (row) {
      const key = new SaleKey(row.secret);
      this.keys.set(saleId, key);
      return key;
    }
    // The start was postponed, and this process has not heard of it.
    this.catalog.forget();
    return undefined;
  }
}
