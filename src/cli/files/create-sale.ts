import { createHash } from 'node:crypto';
import { ApiError } from '../../api/errors.js';
import { SetupError } from '../../infra/errors.js';
import { createOnce, readSale, type SaleRecord } from '../../modules/catalog/index.js';
import { withProducts } from './item-products.js';
import type { SaleFile } from './sale-file.js';
import { rethrowAsFileError, type SaleWriter } from './sale-writer.js';

export interface Creation {
  sale: SaleRecord;
  /** False if an earlier run made it. */
  isNew: boolean;
}

/** Creates the file's sale and its products, unless an earlier run has. */
export async function createSale(writer: SaleWriter, file: SaleFile): Promise<Creation> {
  const { path, settings, items } = file;
  const idempotencyKey = `file:${createHash('sha256').update(file.key).digest('hex')}`;
  const content = { settings, items: items.map(({ place: _, ...item }) => item) };
  const findEarlier = () => writer.db.sale.findUnique({ where: { idempotencyKey } });
  try {
    return await createOnce<Creation & { inputDigest: string }>(idempotencyKey, content, {
      async find() {
        const row = await findEarlier();
        return row && { ...row, sale: await readSale(writer.db, row.id), isNew: false };
      },
      create: (columns) =>
        writer.change(async (tx, editor) => {
          const sale = await editor.create({ ...settings, items: await withProducts(tx, items, []) });
          await tx.sale.update({ where: { id: sale.id }, data: columns });
          return { ...columns, sale, isNew: true };
        }),
    });
  } catch (error) {
    if (error instanceof ApiError && error.extensions.field === 'idempotencyKey') {
      throw new SetupError(
        `${path}: a file with this title or key, and other content, made the sale ${(await findEarlier())?.id}. Change that sale in the console or with an import. For a second sale, give this file a key of its own.`,
      );
    }
    const places = items.map((item) => item.place);
    return rethrowAsFileError(path, places)(error);
  }
}
