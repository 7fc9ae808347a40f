import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { isBuyerId } from '../api/input.js';
import { signBuyerJwt } from '../crowd/buyer-jwt.js';
import { JSON_TYPE, type Route, sendError, sendPrivate } from '../server/http-io.js';

const LOOPBACK = /^(https?:\/\/)?(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)?$/;

export const isLoopbackHost = (host: string): boolean => host === '::1' || LOOPBACK.test(host);

/** A page from elsewhere, open in the developer's browser, must not be able to sign in. */
const isLocal = ({ headers: { host = '', origin = host } }: IncomingMessage): boolean =>
  LOOPBACK.test(host) && LOOPBACK.test(origin);

/** `/demo/sign-in` stands in for the shop's own sign-in, and `/` says what to try. */
export function demoRoutes(jwtSecret: string, guide: () => string): Record<string, Route> {
  return {
    '/': async (_request, response) => sendPrivate(response, 200, 'text/plain; charset=utf-8', guide()),
    '/demo/sign-in': async (request, response, search) => {
      if (!isLocal(request))
        return sendError(response, 403, 'FORBIDDEN', 'The demo signs in only from this machine.');
      const buyerId = new URLSearchParams(search).get('buyer') ?? `buyer-${randomUUID().slice(0, 8)}`;
      if (!isBuyerId(buyerId))
        return sendError(response, 400, 'BAD_USER_INPUT', 'buyer must have 1 to 255 characters.');
      sendPrivate(
        response,
        200,
        JSON_TYPE,
        JSON.stringify({ buyerId, jwt: await signBuyerJwt(jwtSecret, buyerId) }),
      );
    },
  };
}
