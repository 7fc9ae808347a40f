import { GraphQLError, type GraphQLFormattedError, isValueNode, TokenKind } from 'graphql';
import { ApiError } from '../../api/errors.js';
import { type Refusal, retrySoonMs } from '../../api/refusal.js';
import { isOutage } from '../../infra/postgres/database-errors.js';
import { log, warnSparingly } from '../../infra/telemetry/log.js';

type Description = Pick<GraphQLFormattedError, 'message' | 'extensions'>;

/** graphql-js reports a bad literal without naming its field. The name is the token before the colon. */
function fieldOfLiteral({ nodes }: GraphQLError): string | undefined {
  const [node] = nodes ?? [];
  const before =
    node && isValueNode(node) && node.kind !== 'Variable' ? node.loc?.startToken.prev : undefined;
  return before?.kind === TokenKind.COLON ? before.prev?.value : undefined;
}

/** A fault of the request itself, found before anything ran. */
function describeRequestError(error: GraphQLError): Description {
  const field = fieldOfLiteral(error);
  if (field) return { message: `${field}: ${error.message}`, extensions: { code: 'BAD_USER_INPUT' } };
  return { message: error.message, extensions: { code: error.extensions.code ?? 'BAD_USER_INPUT' } };
}

/** Converts a temporary refusal into an error, for a field that cannot return a `Refusal`. */
export const errorOf = ({ code, message, retryAfterMs }: Refusal): ApiError =>
  new ApiError(code as 'RATE_LIMITED' | 'UNAVAILABLE', message, { retryAfterMs: retryAfterMs ?? 0 });

/** The error that a client may see. An unexpected error is logged and masked. */
export function toApiError(cause: unknown, requestId?: string): ApiError {
  if (cause instanceof ApiError) return cause;
  if (cause instanceof Error && cause.message.startsWith('Argument "'))
    return new ApiError('BAD_USER_INPUT', cause.message);
  if (isOutage(cause)) {
    warnSparingly('Refusing requests as UNAVAILABLE', cause);
    const message =
      'The server is overloaded or cannot reach a store. The call is safe to repeat after retryAfterMs.';
    return new ApiError('UNAVAILABLE', message, { retryAfterMs: retrySoonMs() });
  }
  log.error({ requestId, err: cause }, 'A request failed');
  return new ApiError('INTERNAL_SERVER_ERROR', 'Internal server error.');
}

function describeFailure(cause: unknown): Description {
  const { message, extensions } = toApiError(cause);
  return { message, extensions };
}

/** The one way that errors reach a client, from Apollo, from compiled operations and on sockets. */
export function formatError(error: unknown): GraphQLFormattedError {
  if (!(error instanceof GraphQLError) || error instanceof ApiError) return describeFailure(error);
  const { locations, path } = error;
  const { message, extensions } = path
    ? describeFailure(error.originalError ?? error)
    : describeRequestError(error);
  return { message, locations, path, extensions };
}
