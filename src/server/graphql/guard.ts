import { type GraphQLField, getNamedType, isUnionType } from 'graphql';
import type { Context } from '../../api/context.js';
import { requireStorable } from '../../api/input.js';
import { MAX_PAGE } from '../../api/paging.js';
import type { RateLimit } from '../../api/rate-limit/rate-limit.js';
import { Refusal } from '../../api/refusal.js';
import { authorise, type FieldRules, scopesAmong } from '../../api/roles.js';
import type { Blocks } from '../../modules/abuse/index.js';
import { COST_MS } from '../overload/costs.js';
import { retryLaterMs } from '../overload/entrance.js';
import { errorOf } from './format-error.js';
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
  const costMs = roles.includes('buyer') && !limitsItself ? COST_MS.buyerField : COST_MS.cheapField;
  const returnsRefusals = isUnionType(getNamedType(field.type));
  const scopes = scopesAmong(roles);
  if (scopes.length > 0) field.description += ` Key scope: ${scopes.join(' or ')}.`;

  const refuse = (refusal: Refusal): Refusal => {
    if (returnsRefusals) return refusal;
    throw errorOf(refusal);
  };

  const run: Resolve = (root, args, context, info) => {
    context.pass.charge(costMs + COST_MS.row * Math.min(Math.max(args.first ?? 0, 0), MAX_PAGE));
    if (kind === 'Mutation' && context.mutations++ > 0) context.pass.charge(COST_MS.furtherMutation);
    if (!shareable || context.isAdmin) context.shareUntil(0);
    authorise(context.viewer, roles, field.name);
    if (context.pass.mayOnlyPay && !pays) return refuse(new Refusal('UNAVAILABLE', retryLaterMs()));
    if (buys && guards.blocks.isBlocked(context)) return new Refusal('BLOCKED');
    requireStorable(args);
    return isCounted && !context.isAdmin
      ? guards.rateLimit
          .refusal(context, field.name)
          .then((limited) => (limited ? refuse(limited) : resolve(root, args, context, info)))
      : resolve(root, args, context, info);
  };

  field.resolve = observed(field.name, kind === 'Mutation', returnsRefusals, run);
}
