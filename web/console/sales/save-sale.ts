import { ask } from '../api.js';
import { CREATE_PRODUCT, CREATE_SALE, type SaleInput, UPDATE_PRODUCT, UPDATE_SALE } from '../generated.js';
import { type Draft, type ProductDraft, productInputOf, saleInputOf } from './draft.js';
import { loadDraft } from './load-draft.js';

/** Lets a retry send exactly the same sale, so that the server accepts its idempotency key as a repeat. */
const madeProducts = new WeakMap<ProductDraft, string>();

function changesTo<Input extends object>(before: Input, after: Input): Partial<Input> {
  const isChanged = ([name, value]: [string, unknown]): boolean =>
    JSON.stringify(value) !== JSON.stringify(before[name as keyof Input]);
  return Object.fromEntries(Object.entries(after).filter(isChanged)) as Partial<Input>;
}

/** Makes an error name the field as the form does, with the product's position in the sale. */
const rethrowForProduct =
  (index: number) =>
  (error: Error): never => {
    error.message = error.message.replace(/^input\./, `input.products[${index}].`);
    throw error;
  };

async function inputWithProducts(draft: Draft): Promise<SaleInput> {
  // Throws for a bad price, before anything is made.
  saleInputOf(draft);
  const products: ProductDraft[] = [];
  for (const [index, product] of draft.products.entries()) {
    const id =
      product.id ??
      madeProducts.get(product) ??
      (await ask(CREATE_PRODUCT, { input: productInputOf(product) }).catch(rethrowForProduct(index))).id;
    madeProducts.set(product, id);
    products.push({ ...product, id });
  }
  return saleInputOf({ ...draft, products });
}

export async function createSale(draft: Draft, key: string): Promise<string> {
  return (await ask(CREATE_SALE, { input: await inputWithProducts(draft), key })).id;
}

/** Items and questions are sent as whole lists, which someone else may have changed since the form was opened. */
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

/**
 * Sends only the edited fields, so that it neither undoes someone else's change nor invalidates challenges
 * needlessly.
 */
export async function updateSale(id: string, before: Draft, after: Draft): Promise<string> {
  const original = saleInputOf(before);
  const input = changesTo(original, await inputWithProducts(after));
  if (input.items || input.questions)
    keepOthersWork(input, original, saleInputOf((await loadDraft(id)).initial));
  await ask(UPDATE_SALE, { id, input });
  for (const [index, product] of after.products.entries()) {
    const was = before.products.find((other) => other.id === product.id);
    const changes = was ? changesTo(productInputOf(was), productInputOf(product)) : {};
    if (product.id && Object.keys(changes).length > 0)
      await ask(UPDATE_PRODUCT, { id: product.id, input: changes }).catch(rethrowForProduct(index));
  }
  return id;
}
