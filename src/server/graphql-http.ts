import type { IncomingMessage } from 'node:http';
import { type ApolloServer, HeaderMap } from '@apollo/server';
import { LRUCache } from 'lru-cache';
import { Context } from '../api/context.js';
import type { Entrance } from '../entrance/entrance.js';
import { andThen, type Soon } from '../platform/soon.js';
import { atEndOfTurn } from '../platform/turn.js';
import type { ClientAddresses } from './client-address.js';
import { JSON_TYPE, type Response, readBody, sendError, sendPrivate, sendUnavailable } from './http-io.js';
import type { LoadShedder } from './load-shedder.js';
import type { Operations } from './operations.js';
import { resultText } from './operations.js';
import { hasMoreValuesThan, paramsOfBody, paramsOfSearch, parseJson } from './request-params.js';
import type { SharedReplies, SharedReply } from './shared-replies.js';
import type { SignIn } from './sign-in.js';
import { Twins } from './twins.js';

const MAX_BODY_BYTES = 100_000;
/** Room for a large question bank. */
const MAX_ADMIN_BODY_BYTES = 4_000_000;
/** Each one that is wrong costs an error object. */
const MAX_JSON_VALUES = 1000;
const IS_JSON = /^application\/json\s*(;|$)/i;

export interface HttpParts {
  apollo: ApolloServer<Context>;
  operations: Operations;
  sharedReplies: SharedReplies;
  signIn: SignIn;
  addresses: ClientAddresses;
  entrance: Entrance;
  shedder: LoadShedder;
}

/** A request that has been read. */
interface Asked {
  request: IncomingMessage;
  context: Context;
  search: string;
  /** Whether `key` is the body of a POST in JSON. */
  hasJson: boolean;
  /** The body, or the query string with its question mark, which no JSON begins with. */
  key: string;
  /** Of the reply. Set only for a request that is plain enough to take the short cuts. */
  type?: string;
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

const areSame = (a: Asked, b: Asked): boolean =>
  a.key === b.key &&
  a.type !== undefined &&
  a.type === b.type &&
  a.request.method === b.request.method &&
  a.context.viewer === b.context.viewer;

/** Answers from ready bytes if it can, else from a compiled operation, else through Apollo. */
export class GraphqlHttp {
  /** The media type that Apollo chose for each Accept header. */
  private readonly replyTypes = new LRUCache<string, string>({ max: 200 });
  private readonly twins = new Twins<Asked, Reply>(areSame, (asked) => this.execute(asked));

  constructor(private readonly parts: HttpParts) {}

  async handle(request: IncomingMessage, response: Response, search: string): Promise<void> {
    const { signIn, sharedReplies, entrance, shedder, addresses } = this.parts;
    const { method, headers } = request;
    const admin = signIn.adminOf(headers.authorization);
    if (method === 'POST' && !admin && !shedder.hasRoomForBody(request)) return this.turnAway(response);
    const maxBytes = admin ? MAX_ADMIN_BODY_BYTES : MAX_BODY_BYTES;
    const key = method === 'POST' ? await readBody(request, maxBytes) : search;
    if (key === undefined)
      return sendError(response, 413, 'BAD_USER_INPUT', `The body is over ${maxBytes} bytes.`);

    const found = admin ?? signIn.visitorOf(headers.authorization);
    const viewer = found instanceof Promise ? await found : found;
    const pass = shedder.passFor(viewer, key);
    if (pass === 'none') return this.turnAway(response);
    const mayOnlyPay = pass === 'payment';
    const sentType = headers['content-type'];
    const isJson = sentType !== undefined && IS_JSON.test(sentType);
    const hasJson = method === 'POST' && isJson;
    const isPlain = hasJson || (method === 'GET' && (isJson || sentType === undefined));
    const type = isPlain ? this.replyTypes.get(headers.accept ?? '') : undefined;
    // Looking a body up means hashing all of it.
    const mayBeShared = method === 'GET' || (key[0] !== '?' && !key.startsWith('{"query":"mutation'));
    const shared = type && !admin && mayBeShared && sharedReplies.find(key);
    if (shared) return send(request, response, { status: 200, type, text: '', shared });

    if (!admin) entrance.inFlight++;
    try {
      const context = new Context(viewer, () => addresses.of(request), response.requestId, mayOnlyPay);
      const asked: Asked = { request, context, search, hasJson, key, type };
      const reply = viewer.role === 'buyer' ? this.twins.answer(viewer.buyerId, asked) : this.execute(asked);
      send(request, response, reply instanceof Promise ? await reply : reply);
    } finally {
      if (!admin) entrance.inFlight--;
    }
  }

  private turnAway(response: Response): void {
    this.parts.entrance.turnedAway++;
    sendUnavailable(response);
  }

  private execute(asked: Asked): Soon<Reply> {
    const { sharedReplies, operations } = this.parts;
    const { context, hasJson, search, type, key } = asked;
    const body = hasJson ? parseJson(key) : undefined;
    if (hasJson && body === undefined) return badRequest('BAD_REQUEST', 'The body is not JSON.');
    if (!context.isAdmin && key.length > MAX_JSON_VALUES && hasMoreValuesThan(MAX_JSON_VALUES, body)) {
      return badRequest('BAD_USER_INPUT', `The body has more than ${MAX_JSON_VALUES} JSON values.`);
    }
    const { generation } = sharedReplies;
    const keepIfPublic = (reply: Reply): Reply => {
      // Errors come first in a reply, so this one has none.
      if (context.shareableUntilMs > 0 && reply.text.startsWith('{"data"'))
        reply.shared = sharedReplies.keep(key, reply.text, context.shareableUntilMs, generation);
      return reply;
    };
    const params = type ? (hasJson ? paramsOfBody(body) : paramsOfSearch(search)) : undefined;
    const operation = params && operations.find(params.source, params.operationName);
    const mayRun = operation?.kind === 'query' || (operation?.kind === 'mutation' && hasJson);
    return andThen(mayRun ? operation.run(undefined, context, params?.variables) : undefined, (result) =>
      // Only a request of which nothing ran may go on to Apollo: any other would run twice.
      result && 'data' in result
        ? keepIfPublic({ status: 200, type: type as string, text: resultText(result) })
        : this.runApollo(asked, body).then(keepIfPublic),
    );
  }

  private async runApollo({ request, context, search }: Asked, body: unknown): Promise<Reply> {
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
  atEndOfTurn(() =>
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
