import { type GraphQLField, getNamedType, isUnionType } from 'graphql';
import type { Blocks } from '../abuse/blocks.js';
import type { Context } from '../api/context.js';
import { ApiError } from '../api/errors.js';
import { requireStorable } from '../api/input.js';
import type { RateLimit } from '../api/rate-limit.js';
import { Refusal, refuseOutage } from '../api/refusal.js';
import { authorise, type FieldRules, scopesAmong } from '../api/roles.js';
import { retryLaterMs } from '../entrance/entrance.js';
import { log } from '../platform/log.js';

export type RootField = GraphQLField<unknown, Context>;
type Resolve = NonNullable<RootField['resolve']>;

export interface Guards {
  rateLimit: RateLimit;
  blocks: Blocks;
}

/** What an admin's action was about. Other arguments may be large, or personal. */
const LOGGED_ARGUMENTS = /Ids?$|^(amount|currency|units|name|scopes|kind|key|network|percent|reference)$/;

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

async function logged(
  key: string,
  action: string,
  args: Record<string, unknown>,
  run: () => unknown,
): Promise<unknown> {
  let outcome = 'done';
  try {
    const result = await run();
    if (result instanceof Refusal) outcome = result.code;
    return result;
  } catch (error) {
    outcome = error instanceof ApiError ? String(error.extensions.code) : 'failed';
    throw error;
  } finally {
    log.info({ key, action, subject: subjectOf(args), outcome }, 'Admin action');
  }
}

/** Wraps a root field in the schema itself, so that no way of executing it can miss a check. */
export function guard(field: RootField, kind: 'Query' | 'Mutation' | 'Subscription', guards: Guards): void {
  const { roles = [], shareable, buys, pays, limitsItself } = (field.extensions.rules ?? {}) as FieldRules;
  const resolve = field.resolve as Resolve;
  const isCounted = roles.includes('buyer') && kind !== 'Subscription' && !limitsItself;
  const returnsRefusals = isUnionType(getNamedType(field.type));
  const scopes = scopesAmong(roles);
  if (scopes.length > 0) field.description += ` Key scope: ${scopes.join(' or ')}.`;

  const refuse = (refusal: Refusal): Refusal => {
    if (returnsRefusals) return refusal;
    throw new ApiError(refusal.code as 'RATE_LIMITED' | 'UNAVAILABLE', refusal.message, {
      retryAfterMs: refusal.retryAfterMs ?? 0,
    });
  };

  const run: Resolve = (root, args, context, info) => {
    authorise(context.viewer, roles, field.name);
    if (context.mayOnlyPay && !pays) return refuse(new Refusal('UNAVAILABLE', retryLaterMs()));
    if (buys && guards.blocks.applyTo(context)) return new Refusal('BLOCKED');
    requireStorable(args);
    const result =
      isCounted && !context.isAdmin
        ? guards.rateLimit
            .refusal(context, field.name)
            .then((limited) => (limited ? refuse(limited) : resolve(root, args, context, info)))
        : resolve(root, args, context, info);
    return returnsRefusals ? Promise.resolve(result).catch(refuseOutage) : result;
  };

  field.resolve = (root, args, context, info) => {
    const { viewer } = context;
    if (!shareable || viewer.role === 'admin') context.shareUntil(0);
    if (viewer.role !== 'admin' || kind !== 'Mutation') return run(root, args, context, info);
    return logged(viewer.keyName, field.name, args, () => run(root, args, context, info));
  };
}
