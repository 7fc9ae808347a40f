import { prometheusContentType } from 'prom-client';
import { ApiError } from '../../api/errors.js';
import { authorise } from '../../api/roles.js';
import type { SignIn } from '../auth/sign-in.js';
import { type Route, sendError, sendPrivate } from './http-io.js';

export const metricsRoute =
  (signIn: SignIn, scrape: () => Promise<string>): Route =>
  async (request, response) => {
    try {
      const { authorization } = request.headers;
      authorise(
        signIn.adminOf(authorization) ??
          signIn.knownVisitor(authorization) ??
          (await signIn.verify(authorization as string)),
        ['METRICS'],
        '/metrics',
      );
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      const code = String(error.extensions.code);
      return sendError(response, code === 'FORBIDDEN' ? 403 : 401, code, error.message);
    }
    sendPrivate(response, 200, prometheusContentType, await scrape());
  };
