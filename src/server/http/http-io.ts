import { type IncomingMessage, ServerResponse } from 'node:http';
import type { Refusal } from '../../api/refusal.js';

export const JSON_TYPE = 'application/json; charset=utf-8';

export class Response<Request extends IncomingMessage = IncomingMessage> extends ServerResponse<Request> {
  /** Header names and values to send with any reply. `setHeader` would be slower. */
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

/** Answers a request that was shed. The JSON is built as a string, because this is most of an overloaded node's work. */
export function sendRefusal(response: Response, refusal: Refusal): void {
  const { code, message, retryAfterMs } = refusal;
  const body = `{"errors":[{"message":"${message}","extensions":{"code":"${code}","retryAfterMs":${retryAfterMs}}}]}`;
  sendPrivate(response, statusOf(refusal), JSON_TYPE, body, ['retry-after', retryAfterOf(refusal)]);
}

/** Resolves to undefined as soon as the body exceeds `maxBytes`. The rest of the body is discarded. */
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
