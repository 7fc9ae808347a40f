import { ask } from '../api.js';
import { type Draft, type ProductDraft, productInputOf, saleInputOf } from './draft.js';
import { loadDraft } from './load-draft.js';
import { type Sale, UPDATE_SALE } from './sale.js';

const CREATE_PRODUCT = 'mutation ($input: ProductInput!) { createProduct(input: $input) { id } }';
const UPDATE_PRODUCT =
  'mutation ($id: ID!, $input: ProductChanges!) { updateProduct(productId: $id, input: $input) { id } }';
const CREATE_SALE =
  'mutation ($input: SaleInput!, $key: String) { createSale(input: $input, idempotencyKey: $key) { id } }';

type SaleInput = ReturnType<typeof saleInputOf>;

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

async function inputWithProducts(draft: Draft): Promise<SaleInput> {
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

/** Items and questions go as whole lists, which others may have changed since the form was opened. */
function keepOthersWork(input: Partial<SaleInput>, original: SaleInput, current: SaleInput): void {
  for (const list of ['items', 'questions'] as const) {
    const [wanted, was, is] = [input, original, current].map((sale) =>
      JSON.stringify(sale[list], (name, value) => (name === 'stock' ? undefined : value)),
    );
    if (wanted && is !== was && is !== wanted)
      throw new Error(
        `Someone has changed the ${list} since you opened this form. Discard it, and edit again.`,
      );
  }
  for (const item of input.items ?? []) {
    const stockIn = ({ items }: SaleInput): number | undefined =>
      items.find(({ sku }) => sku === item.sku)?.stock;
    if (item.stock === stockIn(original)) item.stock = stockIn(current) ?? item.stock;
  }
}

/** Sends only what was edited, so that it undoes nobody else's change and voids no challenge for nothing. */
export async function updateSale(id: string, before: Draft, after: Draft): Promise<string> {
  const original = saleInputOf(before);
  const input = changesTo(original, await inputWithProducts(after));
  if (input.items || input.questions)
    keepOthersWork(input, original, saleInputOf((await loadDraft(id)).initial));
  await ask(UPDATE_SALE, { id, input });
  for (const [index, product] of after.products.entries()) {
    const was = before.products.find((other) => other.id === product.id);
    const changes = was ? changesTo(productInputOf(was), productInputOf(product)) : {};
    if (Object.keys(changes).length > 0)
      await askAboutProduct(index, UPDATE_PRODUCT, { id: product.id, input: changes });
  }
  return id;
}
