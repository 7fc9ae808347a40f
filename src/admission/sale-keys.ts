import { createHmac, createSecretKey, type KeyObject, randomBytes, timingSafeEqual } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Catalog } from '../catalog/catalog.js';
import type { SaleRecord } from '../catalog/records.js';
import type { Db } from '../platform/database.js';

const TAG_BYTES = 16;

/** One sale's secret. */
export class SaleKey {
  private readonly key: KeyObject;

  constructor(secret: Uint8Array) {
    this.key = createSecretKey(secret);
  }

  /** 32 bytes that only the key's holder can work out. The first part names the purpose; none holds a NUL. */
  derive(...parts: (string | number)[]): Buffer {
    return createHmac('sha256', this.key).update(parts.join('\0')).digest();
  }
}

/** The half of a derived value that may be shown, as a signature. */
export const tagOf = (derived: Buffer): string => derived.toString('base64url', 0, TAG_BYTES);

/** The half that stays private. */
export const seedOf = (derived: Buffer): Buffer => derived.subarray(TAG_BYTES);

export function hasTag(derived: Buffer, tag: string): boolean {
  const [expected, given] = [Buffer.from(tagOf(derived)), Buffer.from(tag)];
  return given.length === expected.length && timingSafeEqual(given, expected);
}

/** Makes each sale's secret at its opening. Until then there is nothing to steal or forge with. */
export class SaleKeys {
  private readonly keys = new LRUCache<string, Promise<SaleKey | undefined>>({ max: 10_000 });
  private readonly lineKeys = new LRUCache<string, SaleKey>({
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
  keyOf(sale: SaleRecord, nowMs: number): Promise<SaleKey | undefined> | undefined {
    if (nowMs < sale.startsAtMs) return undefined;
    let key = this.keys.get(sale.id);
    if (!key) {
      key = this.open(sale.id);
      this.keys.set(sale.id, key);
    }
    return key;
  }

  /** Exists from the outset, and so must never sign a token. */
  lineKeyOf(sale: SaleRecord): Promise<SaleKey> {
    return this.lineKeys.forceFetch(sale.id);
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
    if (row) return new SaleKey(row.secret);
    // The start was postponed, and this process missed the news.
    this.catalog.forget();
    return undefined;
  }
}
