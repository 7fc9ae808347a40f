import { Refusal, refuseOutage } from '../../api/refusal.js';
import { isOutage } from '../../infra/postgres/database-errors.js';
import { log } from '../../infra/telemetry/log.js';
import { metrics } from '../../infra/telemetry/metrics.js';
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
  const subject: Record<string, unknown> = {};
  for (const given of [args, args.input ?? {}] as Record<string, unknown>[])
    for (const name in given) if (LOGGED_ARGUMENTS.test(name)) subject[name] = shortened(given[name]);
  return subject;
}

type Resolve = NonNullable<RootField['resolve']>;

/** Counts, times and logs each call of a root field, and words its failures. */
export function observed(
  field: string,
  isMutation: boolean,
  returnsRefusals: boolean,
  resolve: Resolve,
): Resolve {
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
    const fail = (cause: unknown): unknown => {
      if (returnsRefusals && isOutage(cause)) return succeed(refuseOutage(cause));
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
