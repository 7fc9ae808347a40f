import { z } from 'zod';
import { notFound } from '../../api/errors.js';
import { checked, filledText, isId, text } from '../../api/input.js';
import type { Db } from '../../infra/postgres/database.js';
import { createOnce } from './create-once.js';
import type { ProductChanges, ProductInput } from './product-types.js';
import type { ProductRecord } from './records.js';

export const productRule = z.object({
  name: filledText(200),
  description: text(10_000),
  // No other scheme, so that a page can put it in `src` or `href` as it is.
  imageUrl: text(2000)
    .regex(/^(https?:\/\/|\/)\S+$/i, 'must be an http or https URL, or a path that starts with /')
    .nullish(),
});

/** A product stays hidden while the only sales that offer it are drafts. */
export async function readPublicProducts(db: Db, ids: string[]): Promise<Map<string, ProductRecord>> {
  const products = await db.product.findMany({
    where: {
      id: { in: ids },
      OR: [{ items: { none: {} } }, { items: { some: { sale: { published: true } } } }],
    },
    select: { id: true, name: true, description: true, imageUrl: true },
  });
  return new Map(products.map((product) => [product.id, product]));
}

export function createProduct(db: Db, input: ProductInput, key?: string | null): Promise<ProductRecord> {
  const data = checked('input', productRule, input);
  return createOnce(key, data, {
    find: (idempotencyKey) => db.product.findUnique({ where: { idempotencyKey } }),
    create: (columns) => db.product.create({ data: { ...data, ...columns } }),
  });
}

export async function updateProduct(db: Db, id: string, changes: ProductChanges): Promise<ProductRecord> {
  const data = checked('input', productRule.partial(), changes);
  if (!isId(id) || !(await db.product.count({ where: { id } }))) throw notFound('productId', 'product');
  return db.product.update({ where: { id }, data });
}
