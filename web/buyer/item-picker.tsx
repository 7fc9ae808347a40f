import type { Ref, VNode } from 'preact';
import type { Sale, SaleItem } from '../../src/client/index.js';
import { useLanguage } from './language.js';

/** The text that distinguishes an item from the others in its sale. */
function nameIn({ items }: Sale, { product, label, sku }: SaleItem): string {
  const isOneProduct = items.every((item) => item.product.id === product.id);
  return isOneProduct ? (label ?? sku) : [product.name, label].filter(Boolean).join(' · ');
}

export function StockNote({ item: { availability, remaining } }: { item: SaleItem }): VNode {
  const { words, locale } = useLanguage();
  const available = remaining === null ? words.inStock : words.left(remaining.toLocaleString(locale));
  return (
    <small>
      {{ AVAILABLE: available, ALL_HELD: words.inBaskets, SOLD_OUT: words.soldOut }[availability]}
    </small>
  );
}

interface Props {
  sale: Sale;
  chosen?: SaleItem;
  isLocked: boolean;
  /** Whether it is the buyer's turn for the chosen item. */
  isSetAside: boolean;
  groupRef: Ref<HTMLFieldSetElement>;
  onChoose(itemId: string): void;
}

/** An unavailable item can still be chosen, so that the buyer can wait for a unit to come back. */
export function ItemPicker({ sale, chosen, isLocked, isSetAside, groupRef, onChoose }: Props): VNode {
  const { words, money } = useLanguage();
  const hasOnePrice = new Set(sale.items.map((item) => item.price)).size === 1;
  return (
    <fieldset class="items" disabled={isLocked} ref={groupRef}>
      <legend>{words.choose}</legend>
      {sale.items.map((item) => (
        <label key={item.id} class={item.availability === 'AVAILABLE' ? 'item' : 'item gone'}>
          <input
            type="radio"
            name="item"
            checked={item.id === chosen?.id}
            onChange={() => onChoose(item.id)}
          />
          <span class="tile">
            <strong>{nameIn(sale, item)}</strong>{' '}
            {!hasOnePrice && <span>{money(item.price, sale.currency)} </span>}
            {isSetAside && item.id === chosen?.id ? (
              <small>{words.setAside}</small>
            ) : (
              <StockNote item={item} />
            )}
          </span>
        </label>
      ))}
    </fieldset>
  );
}

const MAX_OFFERED = 100;

interface QuantityProps {
  most: number;
  value: number;
  isLocked: boolean;
  onChange(quantity: number): void;
}

export function QuantityPicker({ most, value, isLocked, onChange }: QuantityProps): VNode {
  const { words } = useLanguage();
  const quantities = Array.from({ length: Math.min(most, MAX_OFFERED) }, (_, index) => index + 1);
  return (
    <label class="quantity">
      {words.quantity}
      <select
        value={value}
        disabled={isLocked}
        onChange={({ currentTarget }) => onChange(Number(currentTarget.value))}
      >
        {quantities.map((quantity) => (
          <option key={quantity} value={quantity}>
            {quantity}
          </option>
        ))}
      </select>
    </label>
  );
}
