import { createHash } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { type Route, sendError } from '../http/http-io.js';

/** Serves fixed bytes from memory, compressed once. */
export function staticFile(plain: Buffer, headers: Record<string, string>): Route {
  const gzipped = gzipSync(plain, { level: 9 });
  // The ETag also covers the headers, so that a changed policy reaches browsers that have cached the page.
  const digest = createHash('sha256').update(plain).update(JSON.stringify(headers)).digest('base64url');
  const tag = `"${digest.slice(0, 22)}"`;
  const always = {
    ...headers,
    etag: `W/${tag}`,
    vary: 'accept-encoding',
    'x-content-type-options': 'nosniff',
  };

  return async (request, response) => {
    if (request.method !== 'GET' && request.method !== 'HEAD') {
      response.commonHeaders = [...response.commonHeaders, 'allow', 'GET, HEAD'];
      return sendError(response, 405, 'BAD_REQUEST', 'This is a page. The API is at /graphql.');
    }
    if (request.headers['if-none-match']?.includes(tag)) return void response.writeHead(304, always).end();
    const takesGzip = /\bgzip\b(?!\s*;\s*q=0(?![.\d]*[1-9]))/.test(request.headers['accept-encoding'] ?? '');
    const body = takesGzip ? gzipped : plain;
    response
      .writeHead(200, {
        ...always,
        ...(takesGzip && { 'content-encoding': 'gzip' }),
        'content-length': body.length,
      })
      .end(body);
  };
}
