import { type Mark, NumberError, parseAmount, parseNumber } from '../../client/amounts.js';
import { itemRule, MAX_ITEMS, type ProductRecord, productRule } from '../../modules/catalog/index.js';
import { type Placed, Problem, quoted, readEach, uniqueKeyCheck, validated } from './entries.js';
import { type Column, type Fields, readTable } from './table.js';
import type { Reading } from './text-file.js';

const columnsFor = (currency: string) =>
  ({
    sku: { header: /^(sku|货号)$/, isRequired: true },
    price: { header: new RegExp(`^((unit)?price|价格|单价)(${currency})?$`, 'i'), isRequired: true },
    stock: { header: /^(stock|quantity|qty|units|库存)$/, isRequired: true },
    label: { header: /^(label|variant|size|规格)$/ },
    currency: { header: /^currency$/ },
    product: { header: /^(product|productname|name|商品|商品名称)$/ },
    description: { header: /^(description|描述)$/ },
    imageUrl: { header: /^(image|imageurl|图片)$/ },
    productId: { header: /^productid$/ },
  }) satisfies Record<string, Column>;

export type ItemField = keyof ReturnType<typeof columnsFor>;
export const ITEM_FIELDS = Object.keys(columnsFor('')) as ItemField[];

/** An item as a file gives it. What the file does not say is undefined. */
export interface ItemRow extends Placed {
  sku: string;
  label?: string | null;
  price: number;
  stock: number;
  productId?: string;
  product?: Pick<ProductRecord, 'name'> & Partial<Omit<ProductRecord, 'id'>>;
}

const termsRule = itemRule.omit({ productId: true });
const detailsRule = productRule.partial({ description: true });

/** Prices such as 12.90, with none such as 12,90, show that "1,000" in the same file is a thousand. */
function thousandsMarkOf(rows: Fields<ItemField>[]): Mark | undefined {
  const prices = readEach(rows, (row) => row.text('price') ?? '');
  const decimalMarks = new Set(prices.flatMap((price) => /[.,](?=\d\d?\D*$)/.exec(price)?.[0] ?? []));
  if (decimalMarks.size === 1) return decimalMarks.has('.') ? ',' : '.';
}

function numberIn(row: Fields<ItemField>, name: ItemField, parse: (text: string) => number): number {
  const text = row.text(name);
  if (!text) throw new Problem(`${name} is missing`);
  try {
    return parse(text);
  } catch (error) {
    throw error instanceof NumberError ? new Problem(`${name} ${quoted(text)} ${error.message}`) : error;
  }
}

/** Rows that name one product share one object, so that its details need to be in only one of them. */
function productIn(row: Fields<ItemField>, named: Map<string, ItemRow['product']>): ItemRow['product'] {
  const [name, description, imageUrl] = (['product', 'description', 'imageUrl'] as const).map(
    (field) => row.text(field) || undefined,
  );
  if (!name && (description || imageUrl)) throw new Problem('a description or an image needs a product name');
  if (!name) return undefined;
  if (row.text('productId')) throw new Problem('give a product name or a productId, and not both');
  const details = validated(detailsRule, { name, description, imageUrl }, { name: 'product' });
  const product = named.get(name) ?? { name };
  named.set(name, product);
  for (const field of ['description', 'imageUrl'] as const) {
    const value = details[field];
    if (!value) continue;
    if ((product[field] ?? value) !== value)
      throw new Problem(`${field} differs from the one given earlier for ${quoted(name)}`);
    product[field] = value;
  }
  return product;
}

export function readItemRows(rows: Fields<ItemField>[], currency: string): ItemRow[] {
  const thousandsMark = thousandsMarkOf(rows);
  const requireNew = uniqueKeyCheck('sku');
  const products = new Map<string, ItemRow['product']>();
  return readEach(rows, (row) => {
    const givenCurrency = row.text('currency') || currency;
    if (givenCurrency.toUpperCase() !== currency)
      throw new Problem(`currency ${quoted(givenCurrency)} is not the sale's, ${currency}`);
    const label = row.text('label');
    const terms = validated(termsRule, {
      sku: row.identifier('sku'),
      label: label === '' ? null : label,
      price: numberIn(row, 'price', (text) => parseAmount(text, currency, thousandsMark)),
      stock: numberIn(row, 'stock', (text) => parseNumber(text, 0, thousandsMark)),
    });
    requireNew(terms.sku, row);
    const productId = row.text('productId')?.toLowerCase() || undefined;
    return { ...terms, place: row.place, productId, product: productIn(row, products) };
  });
}

export async function readItemTable(path: string, currency: string, reading: Reading): Promise<ItemRow[]> {
  const rows = await readTable(path, { columns: columnsFor(currency), maxRows: MAX_ITEMS }, reading);
  return readItemRows(rows, currency);
}
