import { type Client, createClient } from 'graphql-ws';
import { WebSocket } from 'ws';
import { type ErrorJson, type Post, request, toRequestError } from '../../src/client/api.js';

const TIMEOUT_MS = 15_000;
const IDLE_SOCKET_MS = 3000;
const TRY_AGAIN_LATER = 1013;

/** Resolves to the reply's data. Rejects with the `code` of its error, which is NETWORK if no reply came. */
export type Transport = (call: {
  url: string;
  bearer: string;
  query: string;
  variables: object;
  /** Called if the node refused the call before anything ran. */
  onTurnedAway(): void;
}) => Promise<unknown>;

export const overHttp: Transport = ({ url, bearer, query, variables, onTurnedAway }) => {
  const post: Post = async (_url, headers, body) => {
    const response = await fetch(url, {
      method: 'POST',
      headers,
      body,
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (response.status === 503) onTurnedAway();
    return { status: response.status, text: await response.text() };
  };
  return request({ url, bearer: () => bearer, post }, query, variables);
};

/** Keeps a socket for each caller and node while it is in use. It never sends a call twice. */
export function overSockets(): Transport {
  const clients = new Map<string, Client>();
  return ({ url, bearer, query, variables, onTurnedAway }) => {
    const client =
      clients.get(url + bearer) ??
      createClient({
        url: url.replace('http', 'ws'),
        webSocketImpl: WebSocket,
        connectionParams: { authorization: `Bearer ${bearer}` },
        retryAttempts: 0,
        lazyCloseTimeout: IDLE_SOCKET_MS,
      });
    clients.set(url + bearer, client);
    const silence = setTimeout(() => client.terminate(), TIMEOUT_MS);
    return new Promise((resolve, reject) => {
      client.subscribe(
        { query, variables: { ...variables } },
        {
          next: ({ data, errors }) =>
            errors ? reject(toRequestError(errors[0] as ErrorJson)) : resolve(data),
          error(cause) {
            const isRefusal = Array.isArray(cause);
            if (isRefusal || (cause as { code?: number }).code === TRY_AGAIN_LATER) onTurnedAway();
            reject(isRefusal ? toRequestError(cause[0]) : { code: 'NETWORK' });
          },
          complete: () => reject({ code: 'NETWORK' }),
        },
      );
    }).finally(() => clearTimeout(silence));
  };
}
