import { type IncomingMessage, ServerResponse } from 'node:http';
import type { Refusal } from '../../api/refusal.js';

export const JSON_TYPE = 'application/json; charset=utf-8';

export class Response<Request extends IncomingMessage = IncomingMessage> extends ServerResponse<Request> {
  /** Names and values that go on whatever the reply turns out to be. `setHeader` would cost more. */
  commonHeaders: string[] = [];
  requestId = '';
}

export type Route = (request: IncomingMessage, response: Response, search: string) => Promise<void>;

export function sendPrivate(
  response: Response,
  status: number,
  type: string,
  body: string,
  headers: string[] = [],
): void {
  const length = String(Buffer.byteLength(body));
  response.writeHead(status, [
    'content-type',
    type,
    'content-length',
    length,
    'cache-control',
    'no-store',
    'x-request-id',
    response.requestId,
    ...response.commonHeaders,
    ...headers,
  ]);
  response.end(body);
}

export function sendError(response: Response, status: number, code: string, message: string): void {
  sendPrivate(response, status, JSON_TYPE, JSON.stringify({ errors: [{ message, extensions: { code } }] }));
}

export const statusOf = ({ code }: Refusal): number => (code === 'RATE_LIMITED' ? 429 : 503);
export const retryAfterOf = ({ retryAfterMs }: Refusal): string =>
  String(Math.ceil((retryAfterMs ?? 0) / 1000));

/** For a request that was not let in. Written out by hand, since under overload this is most of what a node does. */
export function sendRefusal(response: Response, refusal: Refusal): void {
  const { code, message, retryAfterMs } = refusal;
  const body = `{"errors":[{"message":"${message}","extensions":{"code":"${code}","retryAfterMs":${retryAfterMs}}}]}`;
  sendPrivate(response, statusOf(refusal), JSON_TYPE, body, ['retry-after', retryAfterOf(refusal)]);
}

/** Resolves to nothing, at once, when the body passes `maxBytes`; the rest is dropped as it arrives. */
export function readBody(request: IncomingMessage, maxBytes: number): Promise<string | undefined> {
  return new Promise((resolve) => {
    if (Number(request.headers['content-length']) > maxBytes) return resolve(undefined);
    const chunks: Buffer[] = [];
    let bytes = 0;
    request.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes > maxBytes) resolve(undefined);
      else chunks.push(chunk);
    });
    request.on('end', () =>
      resolve((chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks)).toString()),
    );
  });
}
