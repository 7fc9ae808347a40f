import { useRef, useState } from 'preact/hooks';
import { isInDoubt, isKeyReused, newKey } from './api.js';

export interface Action {
  isBusy: boolean;
  problem?: string;
  /** Whether the last run may have taken effect, though it failed. */
  isInDoubt?: boolean;
  /** Does nothing while an earlier run is under way. */
  run(work: (idempotencyKey: string) => Promise<unknown>): Promise<void>;
}

function explain(error: unknown): string {
  if (isKeyReused(error))
    return 'Your earlier attempt went through after all, and this one did not. Check the result before you go on.';
  if (isInDoubt(error))
    return 'Your last attempt got no clear answer. It is safe to try again: if it went through, it is not done twice.';
  return (error as Error).message;
}

/** The idempotency key is kept until the work succeeds, so a retry after a lost reply cannot do it twice. */
export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, 'run'>>({ isBusy: false });
  const attempt = useRef({ key: newKey(), isRunning: false });
  async function run(work: (idempotencyKey: string) => Promise<unknown>): Promise<void> {
    const { key, isRunning } = attempt.current;
    if (isRunning) return;
    attempt.current.isRunning = true;
    setState({ isBusy: true });
    try {
      await work(key);
      attempt.current = { key: newKey(), isRunning: false };
      setState({ isBusy: false });
    } catch (error) {
      attempt.current = { key: isKeyReused(error) ? newKey() : key, isRunning: false };
      setState({ isBusy: false, problem: explain(error), isInDoubt: isInDoubt(error) });
    }
  }
  return { ...state, run };
}
