import {
  type ExecutionArgs,
  GraphQLError,
  type GraphQLSchema,
  parse,
  specifiedRules,
  validate,
} from 'graphql';
import { makeServer, type Server, type SubscribePayload } from 'graphql-ws';
import { Context } from '../../api/context.js';
import { ApiError } from '../../api/errors.js';
import { Refusal } from '../../api/refusal.js';
import { PARSE_OPTIONS, VALIDATION_RULES } from '../graphql/document-limits.js';
import { type Executor, hasTooManyValues, TOO_MANY_VALUES } from '../graphql/executor.js';
import { formatError } from '../graphql/format-error.js';
import { Operation, type Operations, resultText } from '../graphql/operations.js';
import { startStopwatch } from '../overload/costs.js';
import type { LoadShedder } from '../overload/load-shedder.js';
import type { Connection } from './connection.js';
import { type SocketRequest, subscribe } from './subscribe.js';

const MAX_ID_LENGTH = 128;
const TOO_OFTEN = 'This socket is sending subscriptions or new documents too often.';
/** In a rush, a client's first message can wait behind thousands of others. */
const INIT_TIMEOUT_MS = 15_000;

export interface ProtocolParts {
  schema: GraphQLSchema;
  operations: Operations;
  executor: Executor;
  shedder: LoadShedder;
}

const badRequest = (message: string): ApiError[] => [new ApiError('BAD_USER_INPUT', message)];

function withCode(error: GraphQLError, code: string): GraphQLError {
  error.extensions.code = code;
  return error;
}

function prepare(
  { schema, operations }: ProtocolParts,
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
    // A throw would close the socket, and its other operations with it.
    const cause = error instanceof GraphQLError ? error : new GraphQLError(String(error));
    return [withCode(cause, 'GRAPHQL_PARSE_FAILED')];
  } finally {
    pass.charge(elapsedMs());
  }
}

/** graphql-ws reads this only if the client has not cancelled the operation, and then sends `complete`. */
// biome-ignore lint/correctness/useYield: the reply is text already, and graphql-ws would serialise it again
async function* replyWith({ connection, id }: SocketRequest, text: string): AsyncGenerator<never> {
  connection.output.sendReply(id, text);
}

async function answer(
  { executor, shedder }: ProtocolParts,
  request: SocketRequest,
): Promise<AsyncIterable<never> | GraphQLError[]> {
  const { connection, operation, variables, context, meter } = request;
  const refusal = shedder.admit(context.viewer, meter, operation.source, operation);
  if (refusal) return connection.refuse(refusal);
  const result = await connection.keepOpenFor(
    executor.inFlight(context, meter, async () => {
      const ran = await executor.run(operation, variables, context, meter);
      if (ran instanceof Refusal) return ran;
      const text = resultText(ran);
      meter.charge(text.length * operation.msPerByte);
      return text;
    }),
  );
  return typeof result === 'string' ? replyWith(request, result) : connection.refuse(result);
}

/** The graphql-ws server, which handles the protocol. Results bypass it, and go directly to the connection. */
export function protocolServer(parts: ProtocolParts): Server<Connection> {
  const { schema, operations, shedder } = parts;
  const resultsOf = ({ rootValue }: ExecutionArgs): AsyncIterable<never> => rootValue as AsyncIterable<never>;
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
      { extra: connection, subscriptions },
      id,
      payload,
    ): Promise<ExecutionArgs | readonly GraphQLError[]> {
      const { viewer, peer, lastMessageBytes: bytes } = connection;
      const { query, operationName, variables } = payload;
      if (id.length > MAX_ID_LENGTH) return badRequest(`An id may have ${MAX_ID_LENGTH} characters at most.`);
      const known = operations.find(query, operationName);
      if ((!known || known.kind === 'subscription') && !connection.maySubscribe())
        return [new ApiError('RATE_LIMITED', TOO_OFTEN, { retryAfterMs: 1000 })];
      const meter = shedder.operationMeter(connection.meter.caller, bytes, known);
      const refusal = meter.check();
      if (refusal) return connection.refuse(refusal);
      const context = new Context(viewer, peer.address, peer.requestId, meter);
      const operation = known ?? prepare(parts, payload, context);
      if (!(operation instanceof Operation)) return operation;

      const isSubscription = operation.kind === 'subscription';
      if (!isSubscription && hasTooManyValues(context, bytes, payload)) return badRequest(TOO_MANY_VALUES);
      const request = { connection, id, bytes, operation, variables, context, meter };
      const results = await (isSubscription
        ? subscribe(parts, request, subscriptions)
        : answer(parts, request));
      return Array.isArray(results)
        ? results
        : { schema, document: operation.document, operationName, contextValue: context, rootValue: results };
    },

    subscribe: resultsOf,
    execute: resultsOf,
    onError({ extra: connection }, id, _payload, errors) {
      connection.output.forget(id);
      return errors.map(formatError);
    },
    onComplete: ({ extra: connection }, id) => connection.output.forget(id),
  });
}
