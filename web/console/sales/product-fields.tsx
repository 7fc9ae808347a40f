import type { JSX } from 'preact';
import { sum } from '../format.js';
import { Input, TextArea } from '../parts/fields.js';
import { Card } from '../parts/page.js';
import { type Draft, NEW_ITEM, NEW_PRODUCT, type ProductDraft } from './draft.js';
import { type Editing, editingEach } from './editing.js';

interface ItemsProps {
  product: Editing<ProductDraft>;
  /** The index of this product's first item among all of the sale's items. */
  firstIndex: number;
  hasOpened: boolean;
}

function ItemFields({ product, firstIndex, hasOpened }: ItemsProps): JSX.Element {
  const { items } = product.value;
  const rows = editingEach(
    items,
    (changed) => product.change({ items: changed }),
    (index) => `items[${firstIndex + index}].`,
  );
  const fixed = { required: true, disabled: hasOpened };
  return (
    <>
      {rows.map((item, index) => (
        <fieldset key={index} class="entry item" aria-label={`Item ${firstIndex + index + 1}`}>
          <Input label="SKU" maxLength={100} {...fixed} {...item.text('sku')} />
          <Input label="Size or variant" maxLength={200} {...item.text('label')} />
          <Input label="Price" inputMode="decimal" {...fixed} {...item.text('price')} />
          <Input label="Stock" type="number" min={0} {...fixed} {...item.text('stock')} />
          <button type="button" disabled={hasOpened || items.length === 1} onClick={item.remove}>
            Remove
          </button>
        </fieldset>
      ))}
    </>
  );
}

export function ProductFields({
  draft,
  hasOpened,
}: {
  draft: Editing<Draft>;
  hasOpened: boolean;
}): JSX.Element {
  const { products } = draft.value;
  const rows = editingEach(
    products,
    (changed) => draft.change({ products: changed }),
    (index) => `products[${index}].`,
  );
  const addItemTo = ({ value: { items }, change }: Editing<ProductDraft>): void =>
    change({ items: [...items, { ...NEW_ITEM, price: items.at(-1)?.price ?? '' }] });
  return (
    <>
      {rows.map((product, index) => (
        <Card key={index} title={products.length > 1 ? `Product ${index + 1}` : 'Product'}>
          <div class="fields">
            <Input
              label="Name"
              hint={
                product.value.id && 'Its name, picture and description change in every sale that offers it.'
              }
              maxLength={200}
              required
              {...product.text('name')}
            />
            <Input label="Picture" hint="An https URL. Optional." {...product.text('imageUrl')} />
          </div>
          <TextArea label="Description" maxLength={10_000} {...product.text('description')} />
          <ItemFields
            product={product}
            firstIndex={sum(products.slice(0, index).map(({ items }) => items.length))}
            hasOpened={hasOpened}
          />
          {!hasOpened && (
            <div class="actions">
              <button type="button" onClick={() => addItemTo(product)}>
                Add a size or variant
              </button>
              {products.length > 1 && (
                <button type="button" onClick={product.remove}>
                  Remove this product
                </button>
              )}
              {index === products.length - 1 && (
                <button
                  type="button"
                  onClick={() => draft.change({ products: [...products, { ...NEW_PRODUCT }] })}
                >
                  Add another product
                </button>
              )}
            </div>
          )}
        </Card>
      ))}
    </>
  );
}
