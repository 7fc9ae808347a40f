import type { ComponentChildren, JSX } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useAction } from '../use-action.js';
import { submitting, type Values } from './fields.js';
import { announce } from './notice.js';
import { Problem } from './page.js';

interface Props {
  label: string;
  /** The dialog's heading. */
  question: string;
  isGrave?: boolean;
  /** Returns the words that say what was done. */
  act(values: Values, idempotencyKey: string): Promise<string>;
  /** Called after a failure too, since its reply may only have been lost. */
  refresh?(): void;
  children?: ComponentChildren;
}

/** A button that asks first, in a dialog that may have fields, and then acts once. */
export function ActionButton({ label, question, isGrave, act, refresh, children }: Props): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  const [hasTried, setTried] = useState(false);
  const dialog = useRef<HTMLDialogElement>(null);
  const headingId = useId();
  const { run, isBusy, isInDoubt, problem } = useAction();
  useLayoutEffect(() => {
    if (isOpen) dialog.current?.showModal();
    else setTried(false);
  }, [isOpen]);

  const submit = (values: Values): Promise<void> =>
    run(async (key) => {
      setTried(true);
      announce(await act(values, key).finally(refresh));
      dialog.current?.close();
    });

  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && (
        <dialog
          ref={dialog}
          aria-labelledby={headingId}
          onClose={() => setOpen(false)}
          onCancel={(event) => isBusy && event.preventDefault()}
        >
          <form onSubmit={submitting(submit)}>
            <h2 id={headingId}>{question}</h2>
            {children}
            <Problem text={hasTried || isInDoubt ? problem : undefined} />
            <div class="actions">
              <button type="button" disabled={isBusy} onClick={() => dialog.current?.close()}>
                Go back
              </button>
              <button type="submit" class={isGrave ? 'grave' : 'primary'} aria-disabled={isBusy}>
                {label}
              </button>
            </div>
          </form>
        </dialog>
      )}
    </>
  );
}
