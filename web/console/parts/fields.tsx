import type { ComponentChildren, ComponentProps, JSX } from 'preact';
import { useId } from 'preact/hooks';

interface Labelled {
  label: string;
  hint?: string;
}

type Linked = { id: string; 'aria-describedby'?: string };

function Field({
  label,
  hint,
  children,
}: Labelled & { children(link: Linked): ComponentChildren }): JSX.Element {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, 'aria-describedby': hint && `${id}-hint` })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export const Input = ({ label, hint, ...input }: Labelled & ComponentProps<'input'>): JSX.Element => (
  <Field label={label} hint={hint}>
    {(link) => <input autocomplete="off" {...link} {...input} />}
  </Field>
);

export const TextArea = ({ label, hint, ...input }: Labelled & ComponentProps<'textarea'>): JSX.Element => (
  <Field label={label} hint={hint}>
    {(link) => <textarea {...link} {...input} />}
  </Field>
);

/** `options` has the text for each value. */
export const Select = ({
  label,
  hint,
  options,
  ...select
}: Labelled & { options: Record<string, string> } & ComponentProps<'select'>): JSX.Element => (
  <Field label={label} hint={hint}>
    {(link) => (
      <select {...link} {...select}>
        {Object.entries(options).map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    )}
  </Field>
);

export const Check = ({
  label,
  ...input
}: { label: string } & Pick<
  ComponentProps<'input'>,
  'name' | 'checked' | 'onInput' | 'disabled'
>): JSX.Element => (
  <label class="check">
    <input type="checkbox" {...input} />
    {label}
  </label>
);

export type Values = Record<string, string | undefined>;

/** For a form's `onSubmit`: it stays on the page, and `handle` gets its values by name. */
export const submitting =
  (handle: (values: Values, form: HTMLFormElement) => unknown) =>
  (event: Event): void => {
    event.preventDefault();
    const form = event.currentTarget as HTMLFormElement;
    handle(Object.fromEntries(new FormData(form)) as Values, form);
  };
