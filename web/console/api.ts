import { RequestError, request } from '../../src/client/api.js';

/** Relative to the page, so that it also works under a proxy's path prefix. */
const url = new URL('graphql', location.href).href;

export const REFUSAL = '... on Refusal { code message }';

/** The token is in this variable and nowhere else: not in the address, and not in the browser's storage. */
let token = '';

/** Sends `rejected` when the server stops accepting the token, as for a revoked key. */
export const session = new EventTarget();

const hasCode = (error: unknown, code: string): boolean =>
  error instanceof RequestError && error.code === code;

export async function signIn(given: string): Promise<void> {
  await request({ url, bearer: () => given }, '{ status { sockets } }').catch((error: unknown) => {
    if (hasCode(error, 'UNAUTHENTICATED'))
      throw new Error('That is not the admin token, nor a key that works.');
    // A key without this one scope may have others.
    if (!hasCode(error, 'FORBIDDEN')) throw error;
  });
  token = given;
}

export async function askAll<Data>(operation: string, variables: object = {}): Promise<Data> {
  try {
    return await request<Data>({ url, bearer: () => token }, operation, variables);
  } catch (error) {
    if (hasCode(error, 'UNAUTHENTICATED')) session.dispatchEvent(new Event('rejected'));
    throw error;
  }
}

/** Runs an operation, and returns the value of its first field. A refusal is thrown. */
export async function ask<Result>(operation: string, variables?: object): Promise<Result> {
  const [result] = Object.values(await askAll<object>(operation, variables));
  if (result?.code) throw new RequestError(result.message, result.code);
  return result;
}

/** `crypto.randomUUID` is missing on a page that is served over plain HTTP. */
export const newKey = (): string => `console-${crypto.getRandomValues(new Uint32Array(4)).join('-')}`;

export const isKeyReused = (error: unknown): boolean =>
  hasCode(error, 'KEY_REUSED') || /^idempotencyKey was already used/.test((error as Error).message);

/** Whether a call that failed may yet have taken effect. */
export const isInDoubt = (error: unknown): boolean =>
  ['NETWORK', 'UNAVAILABLE', 'OUTCOME_UNKNOWN'].some((code) => hasCode(error, code));
