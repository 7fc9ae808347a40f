import { type Operation, RequestError, run } from '../../src/client/api.js';
import { CHECK_TOKEN, type Refusal } from './generated.js';

/** Relative to the page, so that it also works under a proxy's path prefix. */
const url = new URL('graphql', location.href).href;

/** The token is in this variable and nowhere else: not in the address, and not in the browser's storage. */
let token = '';

/** Sends `rejected` when the server stops accepting the token, as for a revoked key. */
export const session = new EventTarget();

const hasCode = (error: unknown, code: string): boolean =>
  error instanceof RequestError && error.code === code;

export async function signIn(given: string): Promise<void> {
  await run({ url, bearer: () => given }, CHECK_TOKEN, {}).catch((error: unknown) => {
    if (hasCode(error, 'UNAUTHENTICATED'))
      throw new Error('That is not the admin token, nor a key that works.');
    // A key without this one scope may have others.
    if (!hasCode(error, 'FORBIDDEN')) throw error;
  });
  token = given;
}

export async function askAll<Data, Variables extends object>(
  operation: Operation<Data, Variables>,
  variables: NoInfer<Variables>,
): Promise<Data> {
  try {
    return await run({ url, bearer: () => token }, operation, variables);
  } catch (error) {
    if (hasCode(error, 'UNAUTHENTICATED')) session.dispatchEvent(new Event('rejected'));
    throw error;
  }
}

/** An operation whose main field has the alias `result`. */
export type ResultOperation<Result, Variables> = Operation<{ result: Result }, Variables>;

const isRefusal = (result: unknown): result is Refusal => result instanceof Object && 'code' in result;

/** Runs an operation and returns its `result`. Throws if that is a refusal. */
export async function ask<Result, Variables extends object>(
  operation: ResultOperation<Result, Variables>,
  variables: NoInfer<Variables>,
): Promise<Exclude<Result, Refusal>> {
  const { result } = await askAll(operation, variables);
  if (isRefusal(result)) throw new RequestError(result.message, result.code);
  return result as Exclude<Result, Refusal>;
}

/** `crypto.randomUUID` is missing on a page that is served over plain HTTP. */
export const newKey = (): string => `console-${crypto.getRandomValues(new Uint32Array(4)).join('-')}`;

export const isKeyReused = (error: unknown): boolean =>
  hasCode(error, 'KEY_REUSED') || /^idempotencyKey was already used/.test((error as Error).message);

/** Whether a call that failed may yet have taken effect. */
export const isInDoubt = (error: unknown): boolean =>
  ['NETWORK', 'UNAVAILABLE', 'OUTCOME_UNKNOWN'].some((code) => hasCode(error, code));
