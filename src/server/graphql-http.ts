import type { IncomingMessage } from 'node:http';
import { type ApolloServer, HeaderMap } from '@apollo/server';
import { LRUCache } from 'lru-cache';
import { Context } from '../api/context.js';
import type { Entrance } from '../entrance/entrance.js';
import { atEndOfTurn } from '../platform/turn.js';
import type { ClientAddresses } from './client-address.js';
import type { Doorman } from './doorman.js';
import { JSON_TYPE, type Response, readBody, sendError, sendPrivate } from './http-io.js';
import type { Operations } from './operations.js';
import { resultText } from './operations.js';
import { hasMoreValuesThan, type Params, paramsOfBody, paramsOfSearch, parseJson } from './request-params.js';
import type { SharedReplies, SharedReply } from './shared-replies.js';
import type { SignIn } from './sign-in.js';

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
  doorman: Doorman;
}

/** A request that has been read. */
interface Asked {
  request: IncomingMessage;
  search: string;
  /** The body of a POST in JSON. */
  json?: string;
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

/** Answers from ready bytes if it can, else from a compiled operation, else through Apollo. */
export class GraphqlHttp {
  /** The media type that Apollo chose for each Accept header. */
  private readonly replyTypes = new LRUCache<string, string>({ max: 200 });
  /** Each buyer's latest request only, so that a read never joins one from before the buyer's own write. */
  private readonly inFlight = new Map<string, { asked: Asked; context: Context; reply: Promise<Reply> }>();

  constructor(private readonly parts: HttpParts) {}

  async handle(request: IncomingMessage, response: Response, search: string): Promise<void> {
    const { signIn, sharedReplies, entrance, doorman, addresses } = this.parts;
    const { method, headers } = request;
    const admin = signIn.adminOf(headers.authorization);
    if (method === 'POST' && !admin && !doorman.hasRoomForBody(request)) return doorman.turnAway(response);
    const maxBytes = admin ? MAX_ADMIN_BODY_BYTES : MAX_BODY_BYTES;
    const text = method === 'POST' ? await readBody(request, maxBytes) : search;
    if (text === undefined)
      return sendError(response, 413, 'BAD_USER_INPUT', `The body is over ${maxBytes} bytes.`);

    const pass = admin ? 'anything' : doorman.passFor(headers.authorization, text);
    if (pass === 'none') return doorman.turnAway(response);
    const mayOnlyPay = pass === 'payment';
    const asked = this.describe(request, search, text);
    if (admin)
      return send(
        request,
        response,
        await this.execute(asked, new Context(admin, addresses.of(request), response.requestId)),
      );
    // Looking a body up means hashing all of it.
    const mayBeShared = method === 'GET' || (text[0] !== '?' && !text.startsWith('{"query":"mutation'));
    const shared = asked.type && mayBeShared && sharedReplies.find(text);
    if (shared) return send(request, response, { status: 200, type: asked.type as string, text: '', shared });

    entrance.inFlight++;
    try {
      const visitor = signIn.visitorOf(headers.authorization);
      const viewer = visitor instanceof Promise ? await visitor : visitor;
      if (mayOnlyPay && viewer.role !== 'buyer') return doorman.turnAway(response);
      const context = new Context(viewer, addresses.of(request), response.requestId, mayOnlyPay);
      send(
        request,
        response,
        await (context.viewer.role === 'buyer'
          ? this.executeOnce(asked, context)
          : this.execute(asked, context)),
      );
    } finally {
      entrance.inFlight--;
    }
  }

  private describe(request: IncomingMessage, search: string, text: string): Asked {
    const { method, headers } = request;
    const sentType = headers['content-type'];
    const isJson = sentType !== undefined && IS_JSON.test(sentType);
    const json = method === 'POST' && isJson ? text : undefined;
    const isPlain = json !== undefined || (method === 'GET' && (isJson || sentType === undefined));
    return {
      request,
      search,
      json,
      key: text,
      type: isPlain ? this.replyTypes.get(headers.accept ?? '') : undefined,
    };
  }

  /** A buyer's identical requests share one answer while it is being worked out. */
  private async executeOnce(asked: Asked, context: Context): Promise<Reply> {
    const { buyerId } = context;
    const { method } = asked.request;
    const twin = this.inFlight.get(buyerId);
    const isSame =
      twin?.asked.key === asked.key &&
      twin.asked.type === asked.type &&
      twin.asked.request.method === method &&
      twin.context.viewer === context.viewer;
    if (twin && isSame && asked.type) return twin.reply;
    const entry = { asked, context, reply: this.execute(asked, context) };
    this.inFlight.set(buyerId, entry);
    try {
      return await entry.reply;
    } finally {
      if (this.inFlight.get(buyerId) === entry) this.inFlight.delete(buyerId);
    }
  }

  private async execute(asked: Asked, context: Context): Promise<Reply> {
    const { sharedReplies } = this.parts;
    const { json, search, type, key } = asked;
    const body = json === undefined ? undefined : parseJson(json);
    if (json !== undefined && body === undefined) return badRequest('BAD_REQUEST', 'The body is not JSON.');
    if (!context.isAdmin && key.length > MAX_JSON_VALUES && hasMoreValuesThan(MAX_JSON_VALUES, body)) {
      return badRequest('BAD_USER_INPUT', `The body has more than ${MAX_JSON_VALUES} JSON values.`);
    }
    const { generation } = sharedReplies;
    const params = type && (json === undefined ? paramsOfSearch(search) : paramsOfBody(body));
    const reply =
      (params && (await this.runCompiled(asked, params, context))) ||
      (await this.runApollo(asked, body, context));
    // Errors come first in a reply, so this one has none.
    if (context.shareableUntilMs > 0 && reply.text.startsWith('{"data"')) {
      reply.shared = sharedReplies.keep(key, reply.text, context.shareableUntilMs, generation);
    }
    return reply;
  }

  private async runCompiled(
    { json, type }: Asked,
    params: Params,
    context: Context,
  ): Promise<Reply | undefined> {
    const operation = this.parts.operations.find(params.source, params.operationName);
    if (!(operation?.kind === 'query' || (operation?.kind === 'mutation' && json !== undefined)))
      return undefined;
    const result = await operation.run(undefined, context, params.variables);
    // Only a request of which nothing ran may go on to Apollo: any other would run twice.
    return 'data' in result ? { status: 200, type: type as string, text: resultText(result) } : undefined;
  }

  private async runApollo({ request, search }: Asked, body: unknown, context: Context): Promise<Reply> {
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
  if (isGet)
    headers.push(
      'cache-control',
      'public, max-age=1',
      'date',
      reply.date,
      'etag',
      reply.etag,
      'vary',
      'accept, authorization',
    );
  else headers.push('cache-control', 'no-store');
  if (isGet && request.headers['if-none-match']?.includes(reply.etag)) response.writeHead(304, headers).end();
  else response.writeHead(200, [...headers, 'content-length', String(reply.body.length)]).end(reply.body);
}
