import type { VNode } from 'preact';
import { useId, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { isCountry } from '../../src/client/countries.js';
import type { Address, AddressInput, OrderDetails, Refusal } from '../../src/client/index.js';
import { Button } from './button.js';
import { useLanguage } from './language.js';
import { setbackText } from './progress-note.js';
import { useOrderChange } from './use-order-change.js';

type Part = keyof Address;

const LETTERS = [...'ABCDEFGHIJKLMNOPQRSTUVWXYZ'];
const REQUIRED: Part[] = ['name', 'line1', 'city', 'country'];
const WIDE: Part[] = ['line1', 'line2'];
const AUTOFILL: Record<Part, string> = {
  name: 'name',
  line1: 'address-line1',
  line2: 'address-line2',
  city: 'address-level2',
  region: 'address-level1',
  postalCode: 'postal-code',
  country: 'country',
  phone: 'tel',
};

export const countryNames = (locale: string): Intl.DisplayNames =>
  new Intl.DisplayNames(locale, { type: 'region' });

function countryOptions(locale: string): VNode[] {
  const names = countryNames(locale);
  return LETTERS.flatMap((first) => LETTERS.map((second) => first + second))
    .filter(isCountry)
    .map((code) => ({ code, name: names.of(code) ?? code }))
    .sort((a, b) => a.name.localeCompare(b.name, locale))
    .map(({ code, name }) => (
      <option key={code} value={code}>
        {name}
      </option>
    ));
}

interface Props {
  address: Address | null;
  save(address: AddressInput): Promise<OrderDetails | Refusal>;
  onDone(): void;
}

export function AddressForm({ address, save, onDone }: Props): VNode {
  const { words, locale } = useLanguage();
  const { isBusy, setback, badField, make } = useOrderChange();
  const [typed, setTyped] = useState<Partial<Address>>(
    () => address ?? { country: new Intl.Locale(locale).region },
  );
  const countries = useMemo(() => countryOptions(locale), [locale]);
  const parts = Object.keys(words.addressParts) as Part[];
  const badPart = parts.find((part) => badField?.endsWith(part));
  const formId = useId();
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(
    () => form.current?.querySelector<HTMLElement>(`[name=${badPart ?? 'name'}]`)?.focus(),
    [badPart],
  );

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    const entries = parts.map((part) => [part, typed[part]?.trim() || (REQUIRED.includes(part) ? '' : null)]);
    if (await make(() => save(Object.fromEntries(entries)))) onDone();
  }

  function field(part: Part): VNode {
    const control = {
      id: `${formId}-${part}`,
      name: part,
      value: typed[part] ?? '',
      required: REQUIRED.includes(part),
      autocomplete: `shipping ${AUTOFILL[part]}`,
      'aria-invalid': part === badPart,
      onInput({ currentTarget }: Event) {
        const { value } = currentTarget as HTMLInputElement;
        setTyped((before) => ({ ...before, [part]: value }));
      },
    };
    return (
      <div key={part} class={WIDE.includes(part) ? 'field wide' : 'field'}>
        <label for={control.id}>
          {words.addressParts[part]} {!control.required && <small>{words.optional}</small>}
        </label>
        {part === 'country' ? (
          <select {...control}>
            <option value="" />
            {countries}
          </select>
        ) : (
          <input {...control} maxLength={200} inputMode={part === 'phone' ? 'tel' : 'text'} />
        )}
      </div>
    );
  }

  return (
    <form class="address" ref={form} onSubmit={submit}>
      {parts.map(field)}
      {setback && (
        <p class="setback wide" role="alert">
          {badPart ? words.checkField(words.addressParts[badPart]) : setbackText(words, setback)}
        </p>
      )}
      <button type="submit" class="primary" aria-disabled={isBusy}>
        {isBusy ? words.working : words.saveAddress}
      </button>
      <Button look="secondary" onPress={onDone}>
        {words.cancel}
      </Button>
    </form>
  );
}
