import { SetupError } from '../../infra/errors.js';
import type { Db } from '../../infra/postgres/database.js';
import {
  createProduct,
  type ItemRecord,
  type ItemTerms,
  type ProductRecord,
} from '../../modules/catalog/index.js';
import type { ItemRow } from './item-rows.js';

/**
 * Finds a product for each row: one of the sale's products that matches the row, or else a new one. Products are never
 * edited, because other sales may offer them too.
 */
export async function withProducts(db: Db, rows: ItemRow[], items: ItemRecord[]): Promise<ItemTerms[]> {
  const known = items.map((item) => item.product);

  async function productIdOf(
    { place, productId, product }: ItemRow,
    current?: ProductRecord,
  ): Promise<string> {
    if (!product) {
      const id = productId ?? current?.id;
      if (!id) throw new SetupError(`${place}: a new item needs a product name or a productId.`);
      return id;
    }
    const sameName = [...(current ? [current] : []), ...known].filter(({ name }) => name === product.name);
    const details = Object.entries(product) as [keyof ProductRecord, string][];
    const match = sameName.find((other) => details.every(([field, value]) => other[field] === value));
    if (match) return match.id;
    const made = await createProduct(db, { description: '', ...sameName[0], ...product });
    known.push(made);
    return made.id;
  }

  const terms: ItemTerms[] = [];
  for (const row of rows) {
    const { sku, price, stock } = row;
    const current = items.find((item) => item.sku === sku);
    const label = row.label === undefined ? (current?.label ?? null) : row.label;
    terms.push({ productId: await productIdOf(row, current?.product), sku, label, price, stock });
  }
  return terms;
}
