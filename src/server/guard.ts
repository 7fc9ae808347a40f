import { type GraphQLField, getNamedType, isUnionType } from 'graphql';
import type { Blocks } from '../abuse/blocks.js';
import type { Context } from '../api/context.js';
import { ApiError } from '../api/errors.js';
import { requireStorable } from '../api/input.js';
import type { RateLimit } from '../api/rate-limit.js';
import { Refusal } from '../api/refusal.js';
import { authorise, type FieldRules, scopesAmong } from '../api/roles.js';
import { retryLaterMs } from '../entrance/entrance.js';
import { observed } from './observe.js';

export type RootField = GraphQLField<unknown, Context>;
type Resolve = NonNullable<RootField['resolve']>;

export interface Guards {
  rateLimit: RateLimit;
  blocks: Blocks;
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
    if (!shareable || context.isAdmin) context.shareUntil(0);
    authorise(context.viewer, roles, field.name);
    if (context.mayOnlyPay && !pays) return refuse(new Refusal('UNAVAILABLE', retryLaterMs()));
    if (buys && guards.blocks.applyTo(context)) return new Refusal('BLOCKED');
    requireStorable(args);
    return isCounted && !context.isAdmin
      ? guards.rateLimit
          .refusal(context, field.name)
          .then((limited) => (limited ? refuse(limited) : resolve(root, args, context, info)))
      : resolve(root, args, context, info);
  };

  field.resolve = observed(field.name, kind === 'Mutation', returnsRefusals, run);
}
