import { ask } from '../api.js';
import { type Draft, type ProductDraft, productInputOf, saleInputOf } from './draft.js';
import { SALE, type Sale, UPDATE_SALE } from './sale.js';

const CREATE_PRODUCT = 'mutation ($input: ProductInput!) { createProduct(input: $input) { id } }';
const UPDATE_PRODUCT =
  'mutation ($id: ID!, $input: ProductChanges!) { updateProduct(productId: $id, input: $input) { id } }';
const CREATE_SALE =
  'mutation ($input: SaleInput!, $key: String) { createSale(input: $input, idempotencyKey: $key) { id } }';

/** So that a second try sends the very same sale, and its key can tell the server so. */
const madeProducts = new WeakMap<ProductDraft, string>();

function changesTo<Input extends object>(before: Input, after: Input): Partial<Input> {
  const isChanged = ([name, value]: [string, unknown]): boolean =>
    JSON.stringify(value) !== JSON.stringify(before[name as keyof Input]);
  return Object.fromEntries(Object.entries(after).filter(isChanged)) as Partial<Input>;
}

function askAboutProduct(index: number, operation: string, variables: object): Promise<{ id: string }> {
  return ask<{ id: string }>(operation, variables).catch((error: Error) => {
    error.message = error.message.replace(/^input\./, `input.products[${index}].`);
    throw error;
  });
}

async function inputWithProducts(draft: Draft): Promise<ReturnType<typeof saleInputOf>> {
  // Throws for a bad price, before anything is made.
  saleInputOf(draft);
  const products: ProductDraft[] = [];
  for (const [index, product] of draft.products.entries()) {
    const id =
      product.id ??
      madeProducts.get(product) ??
      (await askAboutProduct(index, CREATE_PRODUCT, { input: productInputOf(product) })).id;
    madeProducts.set(product, id);
    products.push({ ...product, id });
  }
  return saleInputOf({ ...draft, products });
}

export async function createSale(draft: Draft, key: string): Promise<string> {
  return (await ask<Sale>(CREATE_SALE, { input: await inputWithProducts(draft), key })).id;
}

/** Sends only what was edited, so that it undoes nobody else's change and voids no challenge for nothing. */
export async function updateSale(id: string, before: Draft, after: Draft): Promise<string> {
  const original = saleInputOf(before);
  const input = changesTo(original, await inputWithProducts(after));
  if (input.items) {
    // Items go as a whole list, and there may have been a restock since the form was opened.
    const { items: current } = await ask<Sale>(SALE, { id });
    for (const item of input.items) {
      const stockIn = (items: { sku: string; stock: number }[]): number | undefined =>
        items.find(({ sku }) => sku === item.sku)?.stock;
      if (item.stock === stockIn(original.items)) item.stock = stockIn(current) ?? item.stock;
    }
  }
  await ask(UPDATE_SALE, { id, input });
  for (const [index, product] of after.products.entries()) {
    const was = before.products.find((other) => other.id === product.id);
    const changes = was ? changesTo(productInputOf(was), productInputOf(product)) : {};
    if (Object.keys(changes).length > 0)
      await askAboutProduct(index, UPDATE_PRODUCT, { id: product.id, input: changes });
  }
  return id;
}
