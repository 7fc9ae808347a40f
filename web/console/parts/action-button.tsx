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
  isDestructive?: boolean;
  /** Returns the confirmation message. */
  act(values: Values, idempotencyKey: string): Promise<string>;
  /** Also called after a failure, because the action may have succeeded and only its reply was lost. */
  refresh?(): void;
  children?: ComponentChildren;
}

/** A button that asks for confirmation in a dialog, which may have fields, and then acts once. */
export function ActionButton({ label, question, isDestructive, act, refresh, children }: Props): JSX.Element {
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
              <button type="submit" class={isDestructive ? 'grave' : 'primary'} aria-disabled={isBusy}>
                {label}
              </button>
            </div>
          </form>
        </dialog>
      )}
    </>
  );
}
