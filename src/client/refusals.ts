import { backOffMs, type Operation, RequestError, type Runner, sleep } from './api.js';
import type { Refusal, RefusalCode } from './documents.js';

const MAX_TRIES = 20;

/** These refusals are temporary, and say nothing about an earlier attempt. */
export const isPassing = (code: RefusalCode): boolean =>
  code === 'UNAVAILABLE' || code === 'RATE_LIMITED' || code === 'OUTCOME_UNKNOWN';

export const refusal = (code: RefusalCode, message: string, retryAfterMs: number | null = null): Refusal => ({
  __typename: 'Refusal',
  code,
  message,
  retryAfterMs,
});

export const isRefusal = (result: object): result is Refusal => 'code' in result;

/** Runs a mutation. Transient errors are returned as refusals. A call that got no reply has the code `codeIfLost`. */
export async function mutate<Result, Variables extends object>(
  runner: Runner,
  mutation: Operation<{ result: Result }, Variables>,
  variables: NoInfer<Variables>,
  codeIfLost: RefusalCode = 'OUTCOME_UNKNOWN',
): Promise<Result | Refusal> {
  try {
    return (await runner.run(mutation, variables)).result;
  } catch (error) {
    if (!(error instanceof RequestError && error.isPassing)) throw error;
    const code = error.code === 'NETWORK' ? codeIfLost : (error.code as RefusalCode);
    return refusal(code, error.message, error.retryAfterMs);
  }
}

/** Rejects as soon as `signal` aborts. This does not cancel `pending`. */
export function unlessAborted<Value>(pending: Value | Promise<Value>, signal?: AbortSignal): Promise<Value> {
  if (!signal) return Promise.resolve(pending);
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    Promise.resolve(pending)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener('abort', abort));
  });
}

export interface RetryPolicy {
  /** Whether to wait and retry after this refusal. */
  shouldRetry?(code: RefusalCode): boolean;
  /** Refusals that are retried without a wait. */
  atOnceAfter?: readonly RefusalCode[];
  signal?: AbortSignal;
  onWait?(refusal: Refusal, waitMs: number): void;
}

/** Calls `attempt` with the last refusal until it succeeds, a retry cannot help, or MAX_TRIES is reached. */
export async function keepTrying<Result extends object>(
  attempt: (last?: Refusal) => Promise<Result | Refusal>,
  { shouldRetry = isPassing, atOnceAfter = [], signal, onWait }: RetryPolicy = {},
): Promise<Result | Refusal> {
  let last: Refusal | undefined;
  for (let tries = 1; ; tries++) {
    signal?.throwIfAborted();
    const result: Result | Refusal = await attempt(last);
    if (!isRefusal(result) || tries === MAX_TRIES) return result;
    last = result;
    if (atOnceAfter.includes(result.code)) continue;
    if (!shouldRetry(result.code)) return result;
    const waitMs = result.retryAfterMs ?? backOffMs(tries - 1);
    onWait?.(result, waitMs);
    await unlessAborted(sleep(waitMs), signal);
  }
}
