import type { IncomingMessage } from 'node:http';
import { type ApolloServer, HeaderMap } from '@apollo/server';
import { LRUCache } from 'lru-cache';
import { type ClientAddress, Context } from '../../api/context.js';
import { Refusal } from '../../api/refusal.js';
import { andThen, type MaybePromise } from '../../infra/maybe-promise.js';
import { atEndOfTick } from '../../infra/tick.js';
import type { ClientAddresses } from '../auth/client-address.js';
import type { SignIn } from '../auth/sign-in.js';
import { type Executor, hasTooManyValues, TOO_MANY_VALUES } from '../graphql/executor.js';
import type { Operation, Operations, Variables } from '../graphql/operations.js';
import { resultText } from '../graphql/operations.js';
import type { Callers } from '../overload/callers.js';
import { COST_MS, COST_MS_PER_BYTE } from '../overload/costs.js';
import type { Entrance } from '../overload/entrance.js';
import { type LoadShedder, PURCHASE_BYTES, SMALL_REQUEST_BYTES } from '../overload/load-shedder.js';
import { type Meter, tooBusy } from '../overload/meter.js';
import { JSON_TYPE, type Response, readBody, sendError, sendPrivate, sendRefusal } from './http-io.js';
import { paramsOfBody, paramsOfSearch, parseJson } from './request-params.js';
import type { SharedReplies, SharedReply } from './shared-replies.js';

const MAX_BODY_BYTES = 100_000;
/** Room for a large question bank. */
const MAX_ADMIN_BODY_BYTES = 4_000_000;
/** Bodies are read before the entrance, so only so many of visitors' large ones may be arriving at once. */
const MAX_LARGE_BODIES = 500;
/** Sending a ready reply of this size costs about as much as refusing it. */
const FREE_REPLY_BYTES = 16_000;
const IS_JSON = /^application\/json\s*(;|$)/i;

export interface HttpParts {
  apollo: ApolloServer<Context>;
  operations: Operations;
  executor: Executor;
  sharedReplies: SharedReplies;
  signIn: SignIn;
  addresses: ClientAddresses;
  entrance: Entrance;
  callers: Callers;
  shedder: LoadShedder;
}

/** A request that has been read. */
interface Received {
  request: IncomingMessage;
  search: string;
  /** Whether `key` is the body of a POST in JSON. */
  hasJson: boolean;
  /** The body, or the query string with its question mark, which no JSON begins with. */
  key: string;
  /** Of the reply. Set only for a request that is plain enough to take the short cuts. */
  type?: string;
}

interface Parsed {
  body: unknown;
  /** Set if it is known already. */
  operation?: Operation;
  variables: Variables;
}

/** A request that has been let in. */
interface Asked {
  received: Received;
  parsed: Parsed;
  context: Context;
  meter: Meter;
}

interface Reply {
  status: number;
  type: string;
  text: string;
  headers?: string[];
  shared?: SharedReply;
}

const badRequest = (code: string, message: string): Reply => ({
  status: 400,
  type: JSON_TYPE,
  text: JSON.stringify({ errors: [{ message, extensions: { code } }] }),
});

/** Answers from ready bytes if it can, else from a known operation, else through Apollo. */
export class GraphqlHttp {
  /** The media type that Apollo chose for each Accept header. */
  private readonly replyTypes = new LRUCache<string, string>({ max: 200 });
  private largeBodies = 0;

  constructor(private readonly parts: HttpParts) {}

  async handle(request: IncomingMessage, response: Response, search: string): Promise<void> {
    const { signIn, sharedReplies, entrance, callers, shedder, addresses, executor } = this.parts;
    const { method, headers } = request;
    const admin = signIn.adminOf(headers.authorization);
    if (method === 'POST' && !admin && !this.hasRoomForBody(request)) return this.refuse(response, tooBusy());
    const maxBytes = admin ? MAX_ADMIN_BODY_BYTES : MAX_BODY_BYTES;
    const key = method === 'POST' ? await readBody(request, maxBytes) : search;
    if (key === undefined)
      return sendError(response, 413, 'BAD_USER_INPUT', `The body is over ${maxBytes} bytes.`);

    const sentType = headers['content-type'];
    const isJson = sentType !== undefined && IS_JSON.test(sentType);
    const hasJson = method === 'POST' && isJson;
    const isPlain = hasJson || (method === 'GET' && (isJson || sentType === undefined));
    const type = isPlain ? this.replyTypes.get(headers.accept ?? '') : undefined;
    // Looking a body up means hashing all of it.
    const mayBeShared = method === 'GET' || (key[0] !== '?' && !key.startsWith('{"query":"mutation'));
    const shared = type && !admin && mayBeShared ? sharedReplies.find(key) : undefined;
    const ready = shared && { status: 200, type: type as string, text: '', shared };
    if (ready && shared.body.length <= FREE_REPLY_BYTES && entrance.openPercent === 100)
      return send(request, response, ready);

    const payingAddress = (): ClientAddress => callers.addressOf(request);
    const found = admin ?? callers.identify(headers.authorization, payingAddress);
    const viewer = found instanceof Promise ? await found : found;
    if (viewer instanceof Refusal) return this.refuse(response, viewer);
    const received: Received = { request, search, hasJson, key, type };
    // A large one is parsed only once it has been let in.
    const parsed =
      key.length <= (viewer.role === 'buyer' ? PURCHASE_BYTES : SMALL_REQUEST_BYTES)
        ? this.parse(received)
        : undefined;
    const caller = callers.budgets.callerOf(viewer, payingAddress);
    const meter = shedder.operationMeter(caller, key.length, parsed?.operation);
    const refusal = shedder.admit(viewer, meter, key, parsed?.operation);
    if (refusal) return this.refuse(response, refusal);
    meter.charge(key.length * COST_MS_PER_BYTE.received);
    if (ready) {
      meter.charge(COST_MS.request + shared.body.length * COST_MS_PER_BYTE.ready);
      return send(request, response, ready);
    }

    const context = new Context(viewer, () => addresses.of(request), response.requestId, meter);
    const asked: Asked = { received, parsed: parsed ?? this.parse(received), context, meter };
    const reply = await executor.inFlight(context, meter, () => this.execute(asked));
    if (reply instanceof Refusal) this.refuse(response, reply);
    else send(request, response, reply);
  }

  private hasRoomForBody(request: IncomingMessage): boolean {
    if (Number(request.headers['content-length']) <= SMALL_REQUEST_BYTES) return true;
    if (this.largeBodies >= MAX_LARGE_BODIES) return false;
    this.largeBodies++;
    request.once('close', () => this.largeBodies--);
    return true;
  }

  private refuse(response: Response, refusal: Refusal): void {
    this.parts.entrance.turnedAway++;
    sendRefusal(response, refusal);
  }

  private parse({ hasJson, search, type, key }: Received): Parsed {
    const body = hasJson ? parseJson(key) : undefined;
    const params = type ? (hasJson ? paramsOfBody(body) : paramsOfSearch(search)) : undefined;
    const operation = params && this.parts.operations.find(params.source, params.operationName);
    return { body, operation, variables: params?.variables };
  }

  private execute(asked: Asked): MaybePromise<Reply | Refusal> {
    const { sharedReplies, executor } = this.parts;
    const { received, parsed, context, meter } = asked;
    const { hasJson, type, key } = received;
    const { body, operation, variables } = parsed;
    if (hasJson && body === undefined) return badRequest('BAD_REQUEST', 'The body is not JSON.');
    if (hasTooManyValues(context, key.length, body)) return badRequest('BAD_USER_INPUT', TOO_MANY_VALUES);
    const { generation } = sharedReplies;
    const finish = (reply: Reply, msPerByte: number): Reply => {
      const { text } = reply;
      meter.charge(text.length * msPerByte);
      // Errors come first in a reply, so this one has none.
      if (context.shareableUntilMs > 0 && text.startsWith('{"data"')) {
        const isHeavy = meter.caller.isHeavyAt(performance.now());
        reply.shared = sharedReplies.keep(key, text, context.shareableUntilMs, generation, isHeavy);
      }
      return reply;
    };
    const throughApollo = (): Promise<Reply | Refusal> =>
      this.runApollo(asked).then((reply) => meter.refusal ?? finish(reply, COST_MS_PER_BYTE.interpreted));
    if (!(operation?.kind === 'query' || (operation?.kind === 'mutation' && hasJson))) return throughApollo();
    const ran = executor.run(operation, variables, context, meter);
    if (ran instanceof Refusal) return ran;
    return andThen(ran, (result) =>
      // Only a request of which nothing ran may go on to Apollo: any other would run twice.
      'data' in result
        ? finish({ status: 200, type: type as string, text: resultText(result) }, operation.msPerByte)
        : throughApollo(),
    );
  }

  private async runApollo({
    received: { request, search },
    parsed: { body },
    context,
  }: Asked): Promise<Reply> {
    context.pass.charge(COST_MS.apollo);
    const headers = new HeaderMap(
      Object.entries(request.headers).map(([name, value]) => [name, String(value)]),
    );
    const reply = await this.parts.apollo.executeHTTPGraphQLRequest({
      httpGraphQLRequest: { method: request.method ?? '', headers, search, body },
      context: async () => context,
    });
    const status = reply.status ?? 200;
    const type = reply.headers.get('content-type') ?? JSON_TYPE;
    if (status === 200) this.replyTypes.set(request.headers.accept ?? '', type);
    const allow = reply.headers.get('allow');
    // Only @defer replies in parts, and graphql 16 has none.
    return {
      status,
      type,
      text: (reply.body as { string: string }).string,
      headers: allow ? ['allow', allow] : [],
    };
  }
}

/** Replies go out together: each write to a peer that has gone back to sleep costs a wake-up. */
function send(
  request: IncomingMessage,
  response: Response,
  { status, type, text, headers, shared }: Reply,
): void {
  atEndOfTick(() =>
    shared ? sendShared(request, response, type, shared) : sendPrivate(response, status, type, text, headers),
  );
}

function sendShared(request: IncomingMessage, response: Response, type: string, reply: SharedReply): void {
  const headers = ['content-type', type, ...response.commonHeaders];
  const isGet = request.method === 'GET';
  if (isGet) headers.push('cache-control', 'public, max-age=1', 'date', reply.date, 'etag', reply.etag);
  else headers.push('cache-control', 'no-store');
  if (isGet && request.headers['if-none-match']?.includes(reply.etag)) response.writeHead(304, headers).end();
  else response.writeHead(200, [...headers, 'content-length', String(reply.body.length)]).end(reply.body);
}
