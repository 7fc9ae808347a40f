import { amountText } from '../../client/amounts.js';
import { SetupError } from '../../infra/errors.js';
import {
  type Counts,
  type ItemTerms,
  readSale,
  type SaleRecord,
  takeSaleLock,
} from '../../modules/catalog/index.js';
import { quoted } from './entries.js';
import type { Import } from './import.js';
import { withProducts } from './item-products.js';
import { readItemTable } from './item-rows.js';
import { merge } from './merge.js';
import { rethrowAsFileError } from './sale-writer.js';

export const termsOf = ({ items, stock }: SaleRecord): ItemTerms[] =>
  items.map(({ id, product, sku, label, price }) => ({
    productId: product.id,
    sku,
    label,
    price,
    stock: (stock.items[id] as Counts).stock,
  }));

export const describeItem = ({ sku, label, price, stock }: ItemTerms, currency: string): string =>
  `${quoted(sku)}${label ? ` (${quoted(label)})` : ''}: ${stock} at ${amountText(price, currency)} ${currency}`;

export const importItems: Import = async ({ writer, sale: { id, currency }, path, reading, replace }) => {
  const rows = await readItemTable(path, currency, reading);
  return writer.change(async (tx, editor) => {
    await takeSaleLock(tx, id);
    const sale = await readSale(tx, id);
    if (sale.currency !== currency)
      throw new SetupError("The sale's currency changed while the file was read.");
    const { entries, differs, report } = merge(termsOf(sale), await withProducts(tx, rows, sale.items), {
      keyOf: (item) => item.sku,
      describe: (item) => describeItem(item, currency),
      replace,
    });
    const places = entries.map(({ sku }) => rows.find((row) => row.sku === sku)?.place);
    const store = async (): Promise<unknown> => editor.update(id, { items: entries });
    if (differs) await store().catch(rethrowAsFileError(path, places));
    return report;
  });
};
