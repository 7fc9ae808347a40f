import type { ComponentChildren, Ref, VNode } from 'preact';

interface Props {
  look: 'primary' | 'secondary' | 'link';
  /**
   * Without it the button looks disabled. It can still take the focus, so keyboard users can wait there for
   * the start.
   */
  onPress?: (() => void) | false;
  buttonRef?: Ref<HTMLButtonElement>;
  children: ComponentChildren;
}

/** The button that the current series of quick clicks has pressed. */
let pressedInRun: EventTarget | null = null;

export function Button({ look, onPress, buttonRef, children }: Props): VNode {
  // Buyers click repeatedly at the start. An extra click must not press the button that replaces this one.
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
