import type { RefObject } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Progress, SaleClient, SaleState, ServerClock } from '../../src/client/index.js';

export function useSaleState(client: SaleClient): SaleState {
  const [state, setState] = useState(client.current);
  useLayoutEffect(() => client.subscribe(setState), [client]);
  return state;
}

export function useSecondsUntil(clock: ServerClock, instant: string): number {
  const [seconds, setSeconds] = useState(() => clock.secondsUntil(instant));
  useLayoutEffect(() => clock.countDown(instant, setSeconds), [clock, instant]);
  return seconds;
}

export type Waiting = Extract<Progress, { step: 'WAITING' }>;

export function useEndOfWait(clock: ServerClock, wait?: Waiting): string {
  return useMemo(() => new Date(clock.nowMs() + (wait?.waitMs ?? 0)).toISOString(), [wait]);
}

/** Focuses an element when it appears or when `cause` changes, unless `cause` is falsy. */
export function useFocus<Target extends HTMLElement>(cause: unknown = true): RefObject<Target | null> {
  const target = useRef<Target>(null);
  useLayoutEffect(() => {
    if (cause) target.current?.focus();
  }, [cause]);
  return target;
}

export function useTitle(title: string): void {
  useLayoutEffect(() => {
    document.title = title;
  }, [title]);
}
