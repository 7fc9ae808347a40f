import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { isBuyerId } from '../../api/input.js';
import { type ApiOptions, request as callApi } from '../../client/api.js';
import { JSON_TYPE, type Response, type Route, sendError, sendPrivate } from '../../server/http/http-io.js';
import { signBuyerJwt } from '../rehearsal/buyer-jwt.js';
import { SAMPLE_PICTURE_PATH } from '../rehearsal/sample-sale.js';
import type { DemoRush } from './demo-rush.js';
import { samplePicture } from './sample-picture.js';

export const PAGE_SIGN_IN_PATH = '/demo/page-sign-in';

const LOOPBACK = /^(https?:\/\/)?(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)?$/;
const OPENING_CREDIT = { currency: 'USD', amount: 50_000, idempotencyKey: 'demo-pocket-money' };
const CREDIT_WALLET = 'mutation ($input: WalletChangeInput!) { creditWallet(input: $input) { __typename } }';

export interface DemoParts {
  admin: ApiOptions;
  jwtSecret: string;
  rush: DemoRush;
}

export const isLoopbackHost = (host: string): boolean => host === '::1' || LOOPBACK.test(host);

/** A page from elsewhere, open in the developer's browser, must not be able to sign in. */
const isLocal = ({ headers: { host = '', origin = host } }: IncomingMessage): boolean =>
  LOOPBACK.test(host) && LOOPBACK.test(origin);

/** Stricter than `isLocal`: other pages on this machine must not get admin access. */
const isOwnPage = ({ headers: { host = '', origin } }: IncomingMessage): boolean =>
  LOOPBACK.test(host) && (origin === undefined || origin === `http://${host}`);

const only =
  (method: string, isAllowed: (request: IncomingMessage) => boolean, route: Route): Route =>
  async (request, response, search) => {
    if (!isAllowed(request))
      return sendError(response, 403, 'FORBIDDEN', 'The demo answers only its own machine.');
    if (request.method !== method) return sendError(response, 405, 'BAD_REQUEST', `Use ${method}.`);
    await route(request, response, search);
  };

const sendJson = (response: Response, value: object): void =>
  sendPrivate(response, 200, JSON_TYPE, JSON.stringify(value));

const randomBuyerId = (): string => `buyer-${randomUUID().slice(0, 8)}`;

/** Routes that replace the shop's own sign-in, and the routes that the console uses in the demo. */
export function demoRoutes({ admin, jwtSecret, rush }: DemoParts): Record<string, Route> {
  async function signIn(buyerId: string): Promise<string> {
    await callApi(admin, CREDIT_WALLET, { input: { buyerId, ...OPENING_CREDIT } });
    return signBuyerJwt(jwtSecret, buyerId);
  }

  return {
    [SAMPLE_PICTURE_PATH]: samplePicture,

    '/demo/sign-in': only('GET', isLocal, async (_request, response, search) => {
      const buyerId = new URLSearchParams(search).get('buyer') ?? randomBuyerId();
      if (!isBuyerId(buyerId))
        return sendError(response, 400, 'BAD_USER_INPUT', 'buyer must have 1 to 255 characters.');
      sendJson(response, { buyerId, jwt: await signIn(buyerId) });
    }),

    // The cookie acts as the shop's session: all tabs share one buyer, and a private window gets another.
    [PAGE_SIGN_IN_PATH]: only('GET', isLocal, async ({ headers }, response, search) => {
      const buyerId = /\bflashgate-demo=(buyer-\w{8})\b/.exec(headers.cookie ?? '')?.[1] ?? randomBuyerId();
      const asked = new URLSearchParams(search);
      const query = new URLSearchParams({ sale: asked.get('sale') ?? '' });
      const fragment = new URLSearchParams({ jwt: await signIn(buyerId), state: asked.get('state') ?? '' });
      const cookie = `flashgate-demo=${buyerId}; Path=/demo; HttpOnly; SameSite=Lax`;
      sendPrivate(response, 303, 'text/plain', '', [
        'location',
        `/?${query}#${fragment}`,
        'set-cookie',
        cookie,
      ]);
    }),

    '/demo/console': only('GET', isOwnPage, async (_request, response) =>
      sendJson(response, { adminToken: await admin.bearer() }),
    ),

    '/demo/crowd': only('POST', isOwnPage, async (_request, response) =>
      sendJson(response, { saleId: await rush.start() }),
    ),
  };
}
