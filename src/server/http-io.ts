import type { IncomingMessage, ServerResponse } from 'node:http';

export const JSON_TYPE = 'application/json; charset=utf-8';

/** Any origin may call: there are no cookies, so a page can do only what its own token allows. */
export const ANY_ORIGIN = ['access-control-allow-origin', '*'];

export function sendPrivate(
  response: ServerResponse,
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
    ...ANY_ORIGIN,
    ...headers,
  ]);
  response.end(body);
}

export function sendError(response: ServerResponse, status: number, code: string, message: string): void {
  sendPrivate(response, status, JSON_TYPE, JSON.stringify({ errors: [{ message, extensions: { code } }] }));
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

export type Route = (request: IncomingMessage, response: ServerResponse, search: string) => Promise<void>;
