import { Extensions } from 'type-graphql';
import type { Viewer } from './context.js';
import { ApiError } from './errors.js';
import type { Scope } from './scopes.js';

/** A scope admits keys that have it, and the admin token. */
export type Role = 'public' | 'buyer' | Scope;

/** The rules that server/graphql/guard.ts applies to one root field. */
export interface FieldRules {
  /** If there are no roles, only the admin token may call the field. */
  roles?: Role[];
  /** One visitor's response may be served to the next. */
  shareable?: boolean;
  /** The field leads to an order, so a blocked buyer is refused. */
  buys?: boolean;
  /** The field still works while the entrance is shut. */
  pays?: boolean;
  /** The resolver applies the rate limit itself. */
  limitsItself?: boolean;
}

export const Rules = (rules: FieldRules): MethodDecorator => Extensions({ rules });

export const Allow = (...roles: Role[]): MethodDecorator => Rules({ roles });

/** Opens a root query to all, and lets its response be cached until `Context.shareUntil`. */
export const Shareable = (): MethodDecorator => Rules({ roles: ['public'], shareable: true });

export const scopesAmong = (roles: Role[]): Scope[] =>
  roles.filter((role) => role !== 'public' && role !== 'buyer');

export function authorise(viewer: Viewer, roles: Role[], fieldName: string): void {
  if (roles.includes('public') || (viewer.role === 'buyer' && roles.includes('buyer'))) return;
  const scopes = scopesAmong(roles);
  const isForAdmin = scopes.length > 0 || roles.length === 0;
  if (
    viewer.role === 'admin' &&
    isForAdmin &&
    (viewer.scopes?.some((scope) => scopes.includes(scope)) ?? true)
  )
    return;

  const needed = [
    ...(roles.includes('buyer') ? ["a buyer's JWT"] : []),
    ...(isForAdmin ? ['the admin token'] : []),
    ...scopes.map((scope) => `a key with the scope ${scope}`),
  ].join(' or ');
  if (viewer.role !== 'public') throw new ApiError('FORBIDDEN', `${fieldName} needs ${needed}.`);
  throw new ApiError(
    'UNAUTHENTICATED',
    `${fieldName} needs ${needed}. ${viewer.problem ?? 'None was sent.'}`,
  );
}
