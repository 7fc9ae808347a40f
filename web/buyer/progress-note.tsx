import type { VNode } from 'preact';
import type { Progress, ServerClock } from '../../src/client/index.js';
import type { Words } from './english.js';
import { useEndOfWait, useSecondsUntil } from './hooks.js';
import { useLanguage } from './language.js';
import type { Setback } from './use-purchase.js';

export function setbackText(words: Words, setback: Setback): string {
  if (setback === 'FAULT') return words.fault;
  return setback === 'NOT_PLACED' ? words.notPlaced : words.refusals[setback];
}

/** Shows what the current purchase is waiting for. */
export function ProgressNote({ clock, progress }: { clock: ServerClock; progress: Progress }): VNode {
  const { words } = useLanguage();
  const wait = progress.step === 'WAITING' ? progress : undefined;
  const seconds = Math.max(useSecondsUntil(clock, useEndOfWait(clock, wait)), 1);
  const texts: Partial<Record<Setback, string>> = {
    TOO_FAST: words.holdOn(seconds),
    RATE_LIMITED: words.slowDown(seconds),
    UNAVAILABLE: words.busy,
    OUTCOME_UNKNOWN: words.checking,
  };
  // A screen reader is told once, and not at each second.
  const spoken = wait?.cause === 'RATE_LIMITED' ? words.refusals.RATE_LIMITED : words.working;
  return (
    <>
      <span class="spinner" aria-hidden="true">
        {(wait && texts[wait.cause]) ?? words.working}
      </span>
      <span class="spoken">{spoken}</span>
    </>
  );
}
