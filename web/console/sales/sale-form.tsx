import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { submitting } from '../parts/fields.js';
import { Loaded, Page, Problem } from '../parts/page.js';
import { goTo, linkTo } from '../route.js';
import { useAction } from '../use-action.js';
import { useLoad } from '../use-query.js';
import { ChallengeFields } from './challenge-fields.js';
import { type Draft, NEW_DRAFT } from './draft.js';
import { editing } from './editing.js';
import { loadDraft } from './load-draft.js';
import { ProductFields } from './product-fields.js';
import { createSale, updateSale } from './save-sale.js';
import { BasicFields, BuyingFields } from './terms-fields.js';

interface Props {
  initial: Draft;
  hasOpened: boolean;
  backTo: string;
  /** Returns the sale's id. */
  save(draft: Draft, idempotencyKey: string): Promise<string>;
}

/** Shows an error at the control that it names, using that control's label. */
function pointAtCause(form: HTMLFormElement, error: Error): never {
  const [, field, problem] = /^input\.(\S+) (.*)/s.exec(error.message) ?? [];
  if (!field) throw error;
  const control = form.elements.namedItem(field.replace(/\[\d+\]$/, '')) as HTMLInputElement | null;
  const labelOf = (name: string): string | undefined =>
    (form.elements.namedItem(name) as HTMLInputElement | null)?.labels?.[0]?.textContent ?? undefined;
  const message = `${labelOf(control?.name ?? '') ?? `The ${field}`} ${problem?.replace('startsAt', 'the start')}`;
  control?.setCustomValidity(message);
  control?.reportValidity();
  // The fix may be in another field.
  form.addEventListener('input', () => control?.setCustomValidity(''), { once: true });
  throw new Error(message);
}

function SaleForm({ initial, hasOpened, backTo, save }: Props): JSX.Element {
  const draft = editing(...useState(initial));
  const { run, isBusy, problem } = useAction();
  const submit = (form: HTMLFormElement): Promise<void> =>
    run(async (key) => {
      const id = await save(draft.value, key).catch((error: Error) => pointAtCause(form, error));
      goTo('sale', { id });
    });
  return (
    <form onSubmit={submitting((_values, form) => submit(form))}>
      {hasOpened && (
        <p class="quiet">
          This sale has opened, so what buyers rely on is fixed. To change stock, use Restock.
        </p>
      )}
      <BasicFields draft={draft} hasOpened={hasOpened} />
      <ProductFields draft={draft} hasOpened={hasOpened} />
      <BuyingFields draft={draft} hasOpened={hasOpened} />
      <ChallengeFields draft={draft} />
      <Problem text={problem} />
      <div class="actions">
        <button type="submit" class="primary" aria-disabled={isBusy}>
          Save sale
        </button>
        <a class="button" href={backTo}>
          Discard
        </a>
      </div>
    </form>
  );
}

export const NewSalePage = (): JSX.Element => (
  <Page title="New sale">
    <SaleForm initial={NEW_DRAFT} hasOpened={false} backTo={linkTo('sales')} save={createSale} />
  </Page>
);

export function EditSalePage({ id }: { id: string }): JSX.Element {
  return (
    <Page title="Edit sale">
      <Loaded query={useLoad(id, () => loadDraft(id))}>
        {(loaded) => (
          <SaleForm
            {...loaded}
            backTo={linkTo('sale', { id })}
            save={(draft) => updateSale(id, loaded.initial, draft)}
          />
        )}
      </Loaded>
    </Page>
  );
}
