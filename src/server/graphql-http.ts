import type { IncomingMessage, ServerResponse } from 'node:http';
import { type ApolloServer, HeaderMap } from '@apollo/server';
import { LRUCache } from 'lru-cache';
import { Context } from '../api/context.js';
import { ANY_ORIGIN, JSON_TYPE, readBody, sendError, sendPrivate } from './http-io.js';
import { type Operations, resultText } from './operations.js';
import { paramsOfBody, paramsOfSearch, parseJson } from './request-params.js';
import type { SharedReplies, SharedReply } from './shared-replies.js';
import type { SignIn } from './sign-in.js';

const MAX_BODY_BYTES = 100_000;
/** Room for a large question bank. */
const MAX_ADMIN_BODY_BYTES = 4_000_000;
const IS_JSON = /^application\/json\s*(;|$)/i;

interface Reply {
  status: number;
  type: string;
  text: string;
  headers?: string[];
}

/** Answers from ready bytes if it can, else from a compiled operation, else through Apollo. */
export class GraphqlHttp {
  /** The media type that Apollo chose for each Accept header. */
  private readonly replyTypes = new LRUCache<string, string>({ max: 200 });

  constructor(
    private readonly apollo: ApolloServer<Context>,
    private readonly operations: Operations,
    private readonly shared: SharedReplies,
    private readonly signIn: SignIn,
  ) {}

  async handle(request: IncomingMessage, response: ServerResponse, search: string): Promise<void> {
    const { method, headers } = request;
    const context = new Context(await this.signIn.viewerOf(headers.authorization));
    const maxBytes = context.isAdmin ? MAX_ADMIN_BODY_BYTES : MAX_BODY_BYTES;
    const text = method === 'POST' ? await readBody(request, maxBytes) : search;
    if (text === undefined)
      return sendError(response, 413, 'BAD_USER_INPUT', `The body is over ${maxBytes} bytes.`);

    const sentType = headers['content-type'];
    const isJson = sentType !== undefined && IS_JSON.test(sentType);
    const isPlain = method === 'POST' ? isJson : method === 'GET' && (isJson || sentType === undefined);
    const type = isPlain ? this.replyTypes.get(headers.accept ?? '') : undefined;
    const key = method + text;
    const ready = type && !context.isAdmin && this.shared.find(key);
    if (ready) return sendShared(request, response, type, ready);

    const body = method === 'POST' && isJson ? parseJson(text) : undefined;
    if (method === 'POST' && isJson && body === undefined)
      return sendError(response, 400, 'BAD_REQUEST', 'The body is not JSON.');
    const { generation } = this.shared;
    const reply =
      (type && (await this.runCompiled(method === 'POST', body, search, context, type))) ||
      (await this.runApollo(request, body, search, context));

    // Errors come first in a reply, so this one has none.
    if (context.shareableUntilMs > 0 && reply.text.startsWith('{"data"')) {
      sendShared(
        request,
        response,
        reply.type,
        this.shared.keep(key, reply.text, context.shareableUntilMs, generation),
      );
    } else {
      sendPrivate(response, reply.status, reply.type, reply.text, reply.headers);
    }
  }

  private async runCompiled(
    isPost: boolean,
    body: unknown,
    search: string,
    context: Context,
    type: string,
  ): Promise<Reply | undefined> {
    const params = isPost ? paramsOfBody(body) : paramsOfSearch(search);
    const operation = params && this.operations.find(params.source, params.operationName);
    if (!params || !(operation?.kind === 'query' || (operation?.kind === 'mutation' && isPost)))
      return undefined;
    const result = await operation.run(undefined, context, params.variables);
    // Only a request of which nothing ran may go on to Apollo: any other would run twice.
    return 'data' in result ? { status: 200, type, text: resultText(result) } : undefined;
  }

  private async runApollo(
    request: IncomingMessage,
    body: unknown,
    search: string,
    context: Context,
  ): Promise<Reply> {
    const headers = new HeaderMap(
      Object.entries(request.headers).map(([name, value]) => [name, String(value)]),
    );
    const reply = await this.apollo.executeHTTPGraphQLRequest({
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

function sendShared(
  request: IncomingMessage,
  response: ServerResponse,
  type: string,
  reply: SharedReply,
): void {
  const headers = ['content-type', type, ...ANY_ORIGIN];
  if (request.method === 'GET') {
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
    if (request.headers['if-none-match']?.includes(reply.etag))
      return void response.writeHead(304, headers).end();
  } else {
    headers.push('cache-control', 'no-store');
  }
  headers.push('content-length', String(reply.body.length));
  response.writeHead(200, headers).end(reply.body);
}
