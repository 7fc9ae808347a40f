import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Address, OrderDetails, SaleClient } from '../../src/client/index.js';
import { AddressForm, countryNames } from './address-form.js';
import { Button } from './button.js';
import { useFocus } from './hooks.js';
import { useLanguage } from './language.js';

function AddressText({ address }: { address: Address }): VNode {
  const { words, locale } = useLanguage();
  const shown = { ...address, country: countryNames(locale).of(address.country) };
  const parts = (Object.keys(words.addressParts) as (keyof Address)[]).map((part) => shown[part]);
  return <p>{parts.filter(Boolean).join(words.comma)}</p>;
}

export function Delivery({ client, order }: { client: SaleClient; order: OrderDetails }): VNode {
  const { words } = useLanguage();
  const [isEditing, setEditing] = useState<boolean>();
  const editButton = useFocus<HTMLButtonElement>(isEditing === false);
  const { address, fulfilledAt } = order;
  const showsForm = isEditing && !fulfilledAt;
  return (
    <div class="delivery">
      <div class="row">
        <h3>{words.deliverTo}</h3>
        {!showsForm && !fulfilledAt && (
          <Button look="link" buttonRef={editButton} onPress={() => setEditing(true)}>
            {address ? words.changeAddress : words.addAddress}
          </Button>
        )}
      </div>
      {showsForm && (
        <AddressForm
          address={address}
          save={(typed) => client.setAddress(order.id, typed)}
          onDone={() => setEditing(false)}
        />
      )}
      {!showsForm &&
        (address ? (
          <AddressText address={address} />
        ) : (
          <p class="quiet">{fulfilledAt ? '—' : words.noAddress}</p>
        ))}
    </div>
  );
}
