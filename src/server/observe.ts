import { Refusal } from '../api/refusal.js';
import { log } from '../platform/log.js';
import { metrics } from '../platform/metrics.js';
import { toApiError } from './format-error.js';
import type { RootField } from './guard.js';

/** What an admin's action was about. Other arguments may be large, or personal. */
const LOGGED_ARGUMENTS =
  /Ids?$|^(amount|currency|units|name|title|scopes|kind|key|network|percent|reference)$/;
const MAX_LOGGED_IDS = 20;

const shortened = (value: unknown): unknown =>
  Array.isArray(value) && value.length > MAX_LOGGED_IDS
    ? [...value.slice(0, MAX_LOGGED_IDS), `${value.length - MAX_LOGGED_IDS} more`]
    : value;

function subjectOf(args: Record<string, unknown>): object {
  const named = Object.entries({ ...args, ...(args.input as object) }).filter(([name]) =>
    LOGGED_ARGUMENTS.test(name),
  );
  return Object.fromEntries(named.map(([name, value]) => [name, shortened(value)]));
}

type Resolve = NonNullable<RootField['resolve']>;

/** Counts, times and logs each call of a root field. */
export function observed(field: string, isMutation: boolean, resolve: Resolve): Resolve {
  return (root, args, context, info) => {
    const { viewer, requestId } = context;
    const startedAtMs = performance.now();

    const note = (outcome: string): void => {
      const ms = performance.now() - startedAtMs;
      metrics.calls.inc({ field, outcome });
      metrics.callSeconds.observe({ field }, ms / 1000);
      if (isMutation && viewer.role === 'admin')
        log.info(
          { requestId, key: viewer.keyName, action: field, subject: subjectOf(args), outcome },
          'Admin action',
        );
      else if (log.isLevelEnabled('debug')) log.debug({ requestId, field, outcome, ms }, 'Call');
    };
    const succeed = (result: unknown): unknown => {
      note(result instanceof Refusal ? result.code : 'OK');
      return result;
    };
    const fail = (cause: unknown): never => {
      const error = toApiError(cause, requestId);
      note(String(error.extensions.code));
      throw error;
    };

    try {
      const result = resolve(root, args, context, info);
      // Not `instanceof`, since Prisma's promises are its own.
      return (result as Promise<unknown> | null)?.then
        ? (result as Promise<unknown>).then(succeed, fail)
        : succeed(result);
    } catch (error) {
      return fail(error);
    }
  };
}
