import type { JSX } from 'preact';
import { TIME_ZONE } from '../format.js';
import { Check, Input, Select, TextArea } from '../parts/fields.js';
import { Card } from '../parts/page.js';
import type { Draft } from './draft.js';
import type { Editing } from './editing.js';

const ADMISSIONS = {
  FIRST_COME: 'First come, first served',
  FAIR_LINE: 'A fair line, shuffled at the start',
};
const CHECKOUTS = {
  HOLD_THEN_PAY: 'Order, then pay in time',
  PAY_FROM_WALLET: 'Pay at once from the wallet',
};

interface Props {
  draft: Editing<Draft>;
  hasOpened: boolean;
}

export function BasicFields({ draft, hasOpened }: Props): JSX.Element {
  const moment = {
    type: 'datetime-local',
    step: 1,
    max: '9999-01-01T00:00',
    hint: `In ${TIME_ZONE}.`,
    required: true,
  } as const;
  return (
    <Card title="The sale">
      <Input label="Title" maxLength={200} required {...draft.text('title')} />
      <div class="fields">
        <Input label="Starts" {...moment} disabled={hasOpened} {...draft.text('startsAt')} />
        <Input label="Ends" {...moment} {...draft.text('endsAt')} />
        <Input
          label="Currency"
          hint="Such as USD, EUR or CNY."
          pattern="[A-Za-z]{3}"
          required
          disabled={hasOpened}
          {...draft.text('currency')}
        />
      </div>
      <Check
        label="Published. A draft is seen only here, and does not open."
        disabled={hasOpened}
        {...draft.flag('published')}
      />
      <Check label="Hide from buyers how many units there are" {...draft.flag('hideCounts')} />
    </Card>
  );
}

export function BuyingFields({ draft, hasOpened }: Props): JSX.Element {
  const positive = { type: 'number', min: 1, required: true } as const;
  return (
    <Card title="Buying">
      <div class="fields">
        <Select label="Admission" options={ADMISSIONS} disabled={hasOpened} {...draft.text('admission')} />
        {draft.value.admission === 'FAIR_LINE' && (
          <>
            <Input label="Seconds for a turn" {...positive} {...draft.text('turnSeconds')} />
            <Input
              label="Most turns a second"
              placeholder="No cap"
              {...positive}
              required={false}
              {...draft.text('turnsPerSecond')}
            />
          </>
        )}
      </div>
      <div class="fields">
        <Input label="Units per buyer" {...positive} {...draft.text('limitPerBuyer')} />
        <Select label="Checkout" options={CHECKOUTS} disabled={hasOpened} {...draft.text('checkout')} />
        {draft.value.checkout === 'HOLD_THEN_PAY' && (
          <>
            <Input label="Seconds to pay" {...positive} {...draft.text('holdSeconds')} />
            <Input
              label="Unpaid orders per buyer"
              hint="How many they may cancel or let expire."
              {...positive}
              {...draft.text('maxAbandonedHolds')}
            />
          </>
        )}
      </div>
      <Check
        label="A presale, open only to listed buyers or by a claim in their JWT"
        {...draft.flag('isPresale')}
      />
      {draft.value.isPresale && (
        <div class="fields">
          <Input
            label="Claim"
            hint="Such as tier. Empty admits the imported list alone."
            {...draft.text('claim')}
            name="presale.claim"
          />
          <TextArea
            label="Its values"
            hint="One on each line. Empty for any."
            {...draft.text('values')}
            name="presale.values"
          />
        </div>
      )}
    </Card>
  );
}
