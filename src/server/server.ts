import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import type { GraphQLSchema } from 'graphql';
import type { Config } from '../infra/config.js';
import { SetupError, Unavailable } from '../infra/errors.js';
import type { OnStop } from '../infra/lifetime.js';
import type { Stores } from '../infra/stores.js';
import { log } from '../infra/telemetry/log.js';
import { countRequest } from '../infra/tick.js';
import type { ApiKeys } from './auth/api-keys.js';
import { ClientAddresses } from './auth/client-address.js';
import { loadJwtKeys } from './auth/jwt-keys.js';
import { SignIn } from './auth/sign-in.js';
import { startApollo } from './graphql/apollo.js';
import { Executor } from './graphql/executor.js';
import type { Operations } from './graphql/operations.js';
import { declineUpgrade } from './http/decline-upgrade.js';
import { GraphqlHttp } from './http/graphql-http.js';
import { healthRoutes } from './http/health.js';
import { Response, type Route, sendError, sendRefusal } from './http/http-io.js';
import { metricsRoute } from './http/metrics-route.js';
import { Origins } from './http/origins.js';
import { requestIdOf } from './http/request-id.js';
import { scraper } from './http/scrape.js';
import type { SharedReplies } from './http/shared-replies.js';
import { Callers } from './overload/callers.js';
import type { Entrance } from './overload/entrance.js';
import { Holders } from './overload/holders.js';
import { LoadShedder } from './overload/load-shedder.js';
import { tooBusy } from './overload/meter.js';
import { Quota, type SocketQuota } from './overload/socket-quota.js';
import { protocolServer } from './websocket/protocol.js';
import { Sockets } from './websocket/sockets.js';

/** Past the deadline of any purchase that is in flight. */
const DRAIN_MS = 10_000;
/** Besides a socket and an HTTP connection for each buyer. */
const SPARE_CONNECTIONS = 1000;
const TIMEOUTS = {
  // Longer than load balancers keep an idle connection, or they would reuse one as it closes.
  keepAliveTimeout: 75_000,
  headersTimeout: 10_000,
  requestTimeout: 30_000,
  connectionsCheckingInterval: 1000,
};

export interface ServerParts {
  config: Config;
  stores: Stores;
  schema: GraphQLSchema;
  operations: Operations;
  sharedReplies: SharedReplies;
  apiKeys: ApiKeys;
  entrance: Entrance;
  quota: SocketQuota;
  /** By path. */
  extraRoutes: Record<string, Route>;
}

function allowPreflight(request: IncomingMessage, response: Response): void {
  const asked = request.headers['access-control-request-headers'] ?? '';
  const allowed = ['access-control-allow-methods', 'GET, POST', 'access-control-allow-headers', asked];
  response.writeHead(204, [...response.commonHeaders, ...allowed, 'access-control-max-age', '86400']).end();
}

function dispatch(routes: Map<string, Route>, request: IncomingMessage, response: Response): void {
  const url = request.url ?? '';
  const mark = url.indexOf('?');
  const route = routes.get(mark < 0 ? url : url.slice(0, mark));
  if (!route) sendError(response, 404, 'NOT_FOUND', 'Nothing is here. The API is at /graphql.');
  else if (request.method === 'OPTIONS') allowPreflight(request, response);
  else {
    route(request, response, mark < 0 ? '' : url.slice(mark)).catch((error: unknown) => {
      if (error instanceof Unavailable) return sendRefusal(response, tooBusy());
      log.error({ requestId: response.requestId, err: error }, 'A request failed');
      if (response.headersSent) response.destroy();
      else sendError(response, 500, 'INTERNAL_SERVER_ERROR', 'Internal server error.');
    });
  }
}

async function drain(
  server: Server<typeof IncomingMessage, typeof Response>,
  sockets: Sockets,
): Promise<void> {
  sockets.close();
  const sweep = setInterval(() => server.closeIdleConnections(), 20);
  const giveUp = setTimeout(() => {
    server.closeAllConnections();
    sockets.terminate();
  }, DRAIN_MS);
  await once(server.close(), 'close');
  clearInterval(sweep);
  clearTimeout(giveUp);
}

/** Opens the HTTP and WebSocket entrances, and returns their origin. */
export async function listen(
  { config, stores, schema, operations, sharedReplies, apiKeys, entrance, quota, extraRoutes }: ServerParts,
  onStop: OnStop,
): Promise<string> {
  const signIn = new SignIn(config, stores, apiKeys, await loadJwtKeys(config, onStop));
  const origins = new Origins(config.FLASHGATE_ALLOWED_ORIGINS);
  const addresses = new ClientAddresses(config.FLASHGATE_TRUSTED_PROXIES);
  const apollo = await startApollo(schema, operations);
  onStop(() => apollo.stop());
  const holders = new Holders(stores.jobsDb, () => entrance.openPercent < 100);
  onStop(() => holders.stop());
  const shedder = new LoadShedder(entrance, holders);
  const callers = new Callers(config, addresses, signIn, entrance, shedder);
  const executor = new Executor(operations, entrance);
  const graphql = new GraphqlHttp({
    apollo,
    executor,
    operations,
    sharedReplies,
    signIn,
    addresses,
    entrance,
    callers,
    shedder,
  });
  const socketParts = { signIn, origins, addresses, entrance, quota, callers, shedder };
  const sockets = new Sockets(protocolServer({ schema, operations, executor, shedder }), socketParts);
  const isApi = config.FLASHGATE_ROLE !== 'background';
  const routes: Map<string, Route> = new Map(
    Object.entries({
      ...healthRoutes(stores, () => server.listening),
      '/metrics': metricsRoute(signIn, scraper(stores, entrance, quota)),
      ...(isApi && { '/graphql': graphql.handle.bind(graphql), ...extraRoutes }),
    }),
  );

  const server = createServer({ ServerResponse: Response, ...TIMEOUTS }, (request, response) => {
    response.commonHeaders = origins.headersFor(request.headers.origin);
    if (!server.listening) response.shouldKeepAlive = false;
    response.requestId = requestIdOf(request);
    countRequest();
    dispatch(routes, request, response);
  });
  server.maxConnections = 2 * config.FLASHGATE_MAX_SOCKETS + SPARE_CONNECTIONS;
  // Their size is limited anyway. A request whose upgrade is declined is read again, and must keep them all.
  server.maxHeadersCount = 0;
  const connections = new Quota(2 * config.FLASHGATE_MAX_SOCKETS_PER_ADDRESS);
  const counted = new WeakSet<Socket>();
  server.on('connection', (socket) => {
    const { subscriberPrefix } = addresses.ofPeer(socket);
    if (!subscriberPrefix || counted.has(socket)) return;
    if (!connections.take(subscriberPrefix)) return void socket.destroy();
    counted.add(socket);
    socket.on('close', () => connections.giveBack(subscriberPrefix));
  });
  server.on('upgrade', (request, stream, head) => {
    const isWebSocket = request.headers.upgrade?.toLowerCase() === 'websocket';
    if (isWebSocket && isApi && request.url?.split('?')[0] === '/graphql')
      sockets.upgrade(request, stream, head);
    else declineUpgrade(server, request, head);
  });
  // The kernel caps the backlog; Node's default of 511 would drop most of a rush's connections.
  server.listen({ host: config.HOST, port: config.PORT, backlog: 65_535 });
  await once(server, 'listening').catch((error: NodeJS.ErrnoException) => {
    throw new SetupError(
      `Cannot listen on ${config.HOST} port ${config.PORT} (${error.code}). Set HOST and PORT to choose another.`,
    );
  });
  onStop(() => drain(server, sockets));
  const host = config.HOST.includes(':') ? `[${config.HOST}]` : config.HOST;
  return `http://${host}:${(server.address() as AddressInfo).port}`;
}
