import {
  createSourceEventStream,
  type ExecutionArgs,
  GraphQLError,
  type GraphQLSchema,
  getOperationAST,
  parse,
  specifiedRules,
  validate,
} from 'graphql';
import { makeServer, type Server, type SubscribePayload } from 'graphql-ws';
import { Context } from '../../api/context.js';
import { ApiError } from '../../api/errors.js';
import type { Refusal } from '../../api/refusal.js';
import { Feed } from '../../api/subscriptions/feed.js';
import { PARSE_OPTIONS, VALIDATION_RULES } from '../graphql/document-limits.js';
import { errorOf, formatError } from '../graphql/format-error.js';
import { Operation, type Operations } from '../graphql/operations.js';
import { COST_MS, startStopwatch } from '../overload/costs.js';
import type { Connection, SocketParts } from './connection.js';
import { SocketSink } from './socket-sink.js';

const MAX_ID_LENGTH = 128;
const MAX_KEPT_BYTES = 32_000;
const MAX_SUBSCRIPTIONS_PER_SOCKET = 20;
/** In a rush, a client's first message can wait behind thousands of others. */
const INIT_TIMEOUT_MS = 15_000;

const badRequest = (message: string): ApiError[] => [new ApiError('BAD_USER_INPUT', message)];

function withCode(error: GraphQLError, code: string): GraphQLError {
  error.extensions.code = code;
  return error;
}

function prepare(
  schema: GraphQLSchema,
  operations: Operations,
  payload: SubscribePayload,
  { pass }: Context,
): Operation | GraphQLError[] {
  const elapsedMs = startStopwatch();
  try {
    const document = parse(payload.query, PARSE_OPTIONS);
    const errors = validate(schema, document, [...specifiedRules, ...VALIDATION_RULES]);
    if (errors.length > 0) return errors.map((error) => withCode(error, 'GRAPHQL_VALIDATION_FAILED'));
    const operation = operations.remember(payload.query, payload.operationName, document);
    return operation ?? badRequest('operationName names no operation of the document.');
  } catch (error) {
    // A throw would close the socket, and its other subscriptions with it.
    const cause = error instanceof GraphQLError ? error : new GraphQLError(String(error));
    return [withCode(cause, 'GRAPHQL_PARSE_FAILED')];
  } finally {
    pass.charge(elapsedMs());
  }
}

/** The graphql-ws server, which handles the protocol. Events bypass it: see api/subscriptions/feed.ts. */
export function subscriptionServer(
  schema: GraphQLSchema,
  operations: Operations,
  { shedder }: SocketParts,
): Server<Connection> {
  return makeServer<Record<string, unknown> | undefined, Connection>({
    connectionInitWaitTimeout: INIT_TIMEOUT_MS,

    async onConnect({ connectionParams, extra: connection }) {
      const given = connectionParams?.authorization ?? connectionParams?.Authorization;
      const authorization = typeof given === 'string' ? given : undefined;
      await connection
        .admit(authorization)
        .catch(() => connection.turnAway('The JWT cannot be checked just now'));
      return connection.isOpen;
    },

    async onSubscribe(
      { subscriptions, extra: connection },
      id,
      payload,
    ): Promise<ExecutionArgs | readonly GraphQLError[]> {
      if (!connection.maySubscribe())
        return [
          new ApiError('RATE_LIMITED', 'This socket is subscribing too often.', { retryAfterMs: 1000 }),
        ];
      if (Object.keys(subscriptions).length > MAX_SUBSCRIPTIONS_PER_SOCKET)
        return badRequest(`A socket may hold at most ${MAX_SUBSCRIPTIONS_PER_SOCKET} subscriptions.`);
      connection.keptBytes.set(id, connection.lastMessageBytes);
      const keptBytes = [...connection.keptBytes.values()].reduce((sum, bytes) => sum + bytes);
      if (id.length > MAX_ID_LENGTH || keptBytes > MAX_KEPT_BYTES)
        return badRequest(
          `A socket's subscriptions may have ${MAX_KEPT_BYTES} bytes in all, with ids of ${MAX_ID_LENGTH} characters at most.`,
        );
      const { viewer, peer, lastMessageBytes } = connection;
      const known = operations.find(payload.query, payload.operationName);
      const meter = shedder.operationMeter(connection.meter.caller, lastMessageBytes, known);
      const refusal = meter.check();
      if (refusal) return [errorOf(refusal)];
      meter.charge(COST_MS.request);
      const context = new Context(viewer, peer.address, peer.requestId, meter);
      const operation = known ?? prepare(schema, operations, payload, context);
      if (!(operation instanceof Operation)) return operation;
      if (operation.kind !== 'subscription')
        return badRequest('The socket takes only subscriptions. Send queries and mutations over HTTP.');
      if (known) operations.noteUse(known, context);
      if (!meter.reserve(operation.reserveMs)) return [errorOf(meter.refusal as Refusal)];
      // Each event is checked and charged in one step, so the reservation is not needed any longer.
      meter.release();
      const { operationName, variables } = payload;
      const args = {
        schema,
        document: operation.document,
        operationName,
        variableValues: variables,
        contextValue: context,
      };
      const feed = await createSourceEventStream(args).catch((error: unknown) => ({
        errors: [new GraphQLError(String(error))],
      }));
      if (!(feed instanceof Feed)) return (feed as { errors: GraphQLError[] }).errors;
      // Undeclared variables can have any value, and would keep subscribers from sharing a payload.
      const names = getOperationAST(operation.document, operationName)?.variableDefinitions?.map(
        (node) => node.variable.name.value,
      );
      const declared = Object.fromEntries(
        Object.entries(variables ?? {}).filter(([name]) => names?.includes(name)),
      );
      // graphql-ws closes the feed whenever the subscription or the socket ends, even if it already has.
      feed.connect(new SocketSink(connection, id, operation, declared, context, meter));
      return { ...args, rootValue: feed };
    },

    subscribe: ({ rootValue: feed }) => feed as Feed<object>,
    onError({ extra: connection }, id, _payload, errors) {
      connection.forget(id);
      return errors.map(formatError);
    },
    onComplete: ({ extra: connection }, id) => connection.forget(id),
  });
}
