import { createSourceEventStream, GraphQLError, type GraphQLSchema, getOperationAST } from 'graphql';
import type { Context } from '../../api/context.js';
import { ApiError } from '../../api/errors.js';
import type { Refusal } from '../../api/refusal.js';
import { Feed } from '../../api/subscriptions/feed.js';
import type { Operation, Operations, Variables } from '../graphql/operations.js';
import { COST_MS } from '../overload/costs.js';
import type { Meter } from '../overload/meter.js';
import type { Connection } from './connection.js';
import { SocketSink } from './socket-sink.js';

const MAX_KEPT_BYTES = 32_000;
const MAX_SUBSCRIPTIONS_PER_SOCKET = 20;

/** A valid operation that a socket has asked for. */
export interface SocketRequest {
  connection: Connection;
  id: string;
  /** The size of its message. */
  bytes: number;
  operation: Operation;
  variables: Variables;
  context: Context;
  meter: Meter;
}

/** Counts a subscription against its socket's limits. */
function errorIfOverLimit({ connection, id, bytes }: SocketRequest, active: object): ApiError | undefined {
  const { keptBytes } = connection;
  for (const other of keptBytes.keys()) if (!(other in active)) keptBytes.delete(other);
  keptBytes.set(id, bytes);
  if (keptBytes.size > MAX_SUBSCRIPTIONS_PER_SOCKET)
    return new ApiError(
      'BAD_USER_INPUT',
      `A socket may hold at most ${MAX_SUBSCRIPTIONS_PER_SOCKET} subscriptions.`,
    );
  if ([...keptBytes.values()].reduce((sum, size) => sum + size) > MAX_KEPT_BYTES)
    return new ApiError(
      'BAD_USER_INPUT',
      `A socket's subscriptions may have ${MAX_KEPT_BYTES} bytes in all.`,
    );
}

/** Returns a subscription's feed. graphql-ws starts it, and closes it when the subscription or the socket ends. */
export async function subscribe(
  { schema, operations }: { schema: GraphQLSchema; operations: Operations },
  request: SocketRequest,
  /** The socket's operations that have not ended, by id. */
  active: object,
): Promise<Feed<object> | GraphQLError[]> {
  const { connection, id, operation, variables, context, meter } = request;
  const error = errorIfOverLimit(request, active);
  if (error) return [error];
  meter.charge(COST_MS.request);
  operations.noteUse(operation, context);
  if (!meter.reserve(operation.reserveMs)) return connection.refuse(meter.refusal as Refusal);
  // Each event is checked and charged in one step, so the reservation is not needed any longer.
  meter.release();
  const { document, name: operationName } = operation;
  const args = { schema, document, operationName, variableValues: variables, contextValue: context };
  const feed = await createSourceEventStream(args).catch((cause: unknown) => ({
    errors: [new GraphQLError(String(cause))],
  }));
  if (!(feed instanceof Feed)) return (feed as { errors: GraphQLError[] }).errors;
  // Undeclared variables can have any value, and would keep subscribers from sharing a payload.
  const names = getOperationAST(document, operationName)?.variableDefinitions?.map(
    (node) => node.variable.name.value,
  );
  const declared = Object.fromEntries(
    Object.entries(variables ?? {}).filter(([name]) => names?.includes(name)),
  );
  feed.connect(new SocketSink(connection, id, operation, declared, context, meter));
  return feed;
}
