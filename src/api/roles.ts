import { Extensions } from 'type-graphql';
import type { Viewer } from './context.js';
import { ApiError } from './errors.js';

export type Role = Viewer['role'];

export interface Access {
  roles: Role[];
  /** Whether one visitor's response may be served to the next. */
  shareable?: boolean;
}

/** Says who may call a root field. A field that does not say is for the admin alone. */
export const Allow = (...roles: Role[]): MethodDecorator =>
  Extensions({ access: { roles } satisfies Access });

/** Opens a root query to all, and lets its response be cached until `Context.shareUntil`. */
export const Shareable = (): MethodDecorator =>
  Extensions({ access: { roles: ['public'], shareable: true } satisfies Access });

export function authorise(viewer: Viewer, roles: Role[], fieldName: string): void {
  if (roles.includes(viewer.role) || roles.includes('public')) return;
  const needed = roles.map((role) => (role === 'admin' ? 'the admin token' : "a buyer's JWT")).join(' or ');
  if (viewer.role !== 'public') throw new ApiError('FORBIDDEN', `${fieldName} needs ${needed}.`);
  throw new ApiError(
    'UNAUTHENTICATED',
    `${fieldName} needs ${needed}. ${viewer.problem ?? 'None was sent.'}`,
  );
}
