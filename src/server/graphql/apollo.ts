import { ApolloServer, type ApolloServerPlugin } from '@apollo/server';
import {
  ApolloServerPluginCacheControlDisabled,
  ApolloServerPluginInlineTraceDisabled,
  ApolloServerPluginLandingPageDisabled,
  ApolloServerPluginSchemaReportingDisabled,
  ApolloServerPluginUsageReportingDisabled,
} from '@apollo/server/plugin/disabled';
import { GraphQLError, type GraphQLSchema } from 'graphql';
import type { Context } from '../../api/context.js';
import { log } from '../../infra/telemetry/log.js';
import { startStopwatch } from '../overload/costs.js';
import { PARSE_OPTIONS, VALIDATION_RULES } from './document-limits.js';
import { formatError } from './format-error.js';
import { type Operations, persistedSource } from './operations.js';

/** Hands each operation that Apollo has validated to `Operations`, which runs it from then on. */
const rememberOperations = (operations: Operations): ApolloServerPlugin<Context> => ({
  requestDidStart: async () => ({
    async didResolveOperation({ source, queryHash, document, operation, request, contextValue }) {
      if (operation?.operation === 'subscription') {
        const extensions = { code: 'BAD_REQUEST', http: { status: 400 } };
        throw new GraphQLError('Subscriptions run over a WebSocket to this same URL.', { extensions });
      }
      const key = request.extensions?.persistedQuery ? persistedSource(queryHash) : source;
      const remembered = operations.remember(key, request.operationName, document);
      // This error only stops Apollo. The caller receives the meter's refusal instead.
      if (remembered && !contextValue.pass.reserve(remembered.reserveMs))
        throw new GraphQLError('Not let in.');
    },
  }),
});

async function startCharging({ contextValue }: { contextValue: Context }): Promise<() => Promise<void>> {
  const elapsedMs = startStopwatch();
  return async () => contextValue.pass.charge(elapsedMs());
}

const chargeForDocuments: ApolloServerPlugin<Context> = {
  requestDidStart: async () => ({ parsingDidStart: startCharging, validationDidStart: startCharging }),
};

export async function startApollo(
  schema: GraphQLSchema,
  operations: Operations,
): Promise<ApolloServer<Context>> {
  const apollo = new ApolloServer<Context>({
    schema,
    logger: log,
    introspection: true,
    includeStacktraceInErrorResponses: false,
    stopOnTerminationSignals: false,
    // Credentials are bearer tokens, which a browser never adds to a forged request.
    csrfPrevention: false,
    // `Operations` caches documents and persisted queries, in a way that rare ones cannot evict popular ones.
    documentStore: null,
    parseOptions: PARSE_OPTIONS,
    validationRules: VALIDATION_RULES,
    formatError: (_formatted, error) => formatError(error),
    stringifyResult: (result) => JSON.stringify(result),
    plugins: [
      rememberOperations(operations),
      chargeForDocuments,
      // It would wrap every resolver. graphql-http.ts sets Cache-Control on every reply instead.
      ApolloServerPluginCacheControlDisabled(),
      ApolloServerPluginInlineTraceDisabled(),
      ApolloServerPluginLandingPageDisabled(),
      ApolloServerPluginSchemaReportingDisabled(),
      ApolloServerPluginUsageReportingDisabled(),
    ],
  });
  await apollo.start();
  return apollo;
}
