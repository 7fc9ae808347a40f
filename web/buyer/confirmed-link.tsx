import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Button } from './button.js';
import { useFocus } from './hooks.js';

interface Props {
  label: string;
  question: string;
  yes: string;
  no: string;
  onConfirm: (() => void) | false;
  /** Shown beside the link. */
  children?: ComponentChildren;
}

/** A link that asks for confirmation, for actions that cannot be undone. */
export function ConfirmedLink({ label, question, yes, no, onConfirm, children }: Props): VNode {
  const [isAsking, setAsking] = useState<boolean>();
  const noButton = useFocus<HTMLButtonElement>(isAsking === true);
  const link = useFocus<HTMLButtonElement>(isAsking === false);
  return isAsking ? (
    <fieldset class="confirm">
      <legend>{question}</legend>
      <Button look="secondary" buttonRef={noButton} onPress={() => setAsking(false)}>
        {no}
      </Button>
      <Button look="secondary" onPress={onConfirm}>
        {yes}
      </Button>
    </fieldset>
  ) : (
    <div class="row">
      <small>{children}</small>
      <Button look="link" buttonRef={link} onPress={() => setAsking(true)}>
        {label}
      </Button>
    </div>
  );
}
