import type { ComponentChildren, Ref, VNode } from 'preact';

interface Props {
  look: 'primary' | 'secondary' | 'link';
  /** Without it the button is grey. It still takes the focus, so that the keyboard can wait there for the start. */
  onPress?: (() => void) | false;
  buttonRef?: Ref<HTMLButtonElement>;
  children: ComponentChildren;
}

/** The button that the present run of quick clicks has pressed. */
let pressedInRun: EventTarget | null = null;

export function Button({ look, onPress, buttonRef, children }: Props): VNode {
  // Buyers hammer the button at the start, and a click too many must not land on whatever takes its place.
  function click({ detail: clicksInRun, currentTarget }: MouseEvent): void {
    if (clicksInRun <= 1) pressedInRun = null;
    if (!onPress || (pressedInRun && pressedInRun !== currentTarget)) return;
    pressedInRun = currentTarget;
    onPress();
  }
  return (
    <button
      type="button"
      class={look}
      ref={buttonRef}
      aria-disabled={!onPress}
      onClick={click}
      onKeyDown={(event) => event.repeat && event.key === 'Enter' && event.preventDefault()}
    >
      {children}
    </button>
  );
}
