import { GraphQLError } from 'graphql';

export type ErrorCode =
  | 'UNAUTHENTICATED'
  | 'FORBIDDEN'
  | 'BAD_USER_INPUT'
  | 'NOT_FOUND'
  | 'RATE_LIMITED'
  | 'UNAVAILABLE'
  | 'INTERNAL_SERVER_ERROR';

/** An error that the client may see. Any other error from a resolver is masked. */
export class ApiError extends GraphQLError {
  constructor(code: ErrorCode, message: string, details?: { field?: string; retryAfterMs?: number }) {
    super(message, { extensions: { code, ...details } });
  }
}

/** `field` is the path from the argument, such as `input.lines[0].quantity`. */
export const badInput = (field: string, problem: string): ApiError =>
  new ApiError('BAD_USER_INPUT', `${field} ${problem}.`, { field });

export const notFound = (field: string, thing: string): ApiError =>
  new ApiError('NOT_FOUND', `${field} names no ${thing}.`, { field });
