import { randomUUID } from 'node:crypto';
import { createClient } from 'graphql-ws';
import { SignJWT } from 'jose';
import { expect } from 'vitest';
import { WebSocket } from 'ws';

export const ADMIN_TOKEN = 'admin-token-for-tests-0123456789abcdef';
export const JWT_SECRET = 'jwt-secret-for-tests-0123456789abcdef';

export const ORDER =
  'id version saleId buyerId idempotencyKey total currency status createdAt payBy lines { itemId sku quantity unitPrice }';
export const REFUSAL = '... on Refusal { code retryAfterMs }';
export const PURCHASE = `mutation ($input: PurchaseInput!) { purchase(input: $input) { ... on Order { ${ORDER} } ${REFUSAL} } }`;
export const ACCESS = '($id: ID!) { purchaseAccess(saleId: $id) { state token expiresAt } }';
const CHALLENGE = `mutation ($id: ID!) { requestChallenge(saleId: $id) {
  ... on Challenge { id kind prompt choices image proofOfWork siteKey notBefore waitMs expiresAt } ${REFUSAL} } }`;

const sockets = [];
export const closeSockets = () => Promise.allSettled(sockets.splice(0).map((socket) => socket.dispose()));

/** 'ORDER', or the refusal's code. */
export const outcomeOf = (result) => result.code ?? 'ORDER';

export function countBy(values) {
  const counts = {};
  for (const value of values) counts[value] = (counts[value] ?? 0) + 1;
  return counts;
}

export const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

/** The one error of a reply, flattened. */
export function errorOf({ errors }) {
  expect(errors).toHaveLength(1);
  return { message: errors[0].message, ...errors[0].extensions };
}

export function nodeApi(url) {
  const post = (body, bearer, headers) =>
    fetch(url, {
      method: 'POST',
      headers: {
        'content-type': 'application/json',
        ...(bearer && { authorization: `Bearer ${bearer}` }),
        ...headers,
      },
      body: typeof body === 'string' ? body : JSON.stringify(body),
    });
  /** The whole reply, errors and all. */
  const send = async (query, variables, bearer, headers) =>
    (await post({ query, variables }, bearer, headers)).json();
  /** The data of a reply that must have no errors. */
  const ask = async (query, variables, bearer, headers) => {
    const { data, errors } = await send(query, variables, bearer, headers);
    expect(errors).toBeUndefined();
    return data;
  };

  function connect(bearer, options) {
    const client = createClient({
      url: url.replace('http', 'ws'),
      webSocketImpl: WebSocket,
      connectionParams: bearer && { authorization: `Bearer ${bearer}` },
      retryAttempts: 0,
      ...options,
    });
    sockets.push(client);
    return {
      client,
      /** The whole reply to a query or a mutation. If the socket closes first, `errors` is its close event. */
      send: (query, variables) =>
        new Promise((resolve) => {
          client.subscribe(
            { query, variables },
            { next: resolve, error: (errors) => resolve({ errors }), complete() {} },
          );
        }),
      /** Collects each event's one root field. */
      watch(query, variables) {
        const feed = { events: [], errors: undefined, last: () => feed.events.at(-1) };
        feed.stop = client.subscribe(
          { query, variables },
          {
            next: ({ data, errors }) => feed.events.push(errors ?? Object.values(data)[0]),
            error: (errors) => (feed.errors = errors),
            complete: () => {},
          },
        );
        return feed;
      },
    };
  }

  return {
    url,
    post,
    send,
    ask,
    connect,
    admin: (query, variables) => ask(query, variables, ADMIN_TOKEN),
    sendAsAdmin: (query, variables) => send(query, variables, ADMIN_TOKEN),
    watch: (query, variables, bearer) => connect(bearer).watch(query, variables),
    access: async (buyer, sale) =>
      (await ask(`query ${ACCESS}`, { id: sale.id }, buyer.jwt, buyer.headers)).purchaseAccess,
    challenge: async (buyer, sale) =>
      (await ask(CHALLENGE, { id: sale.id }, buyer.jwt, buyer.headers)).requestChallenge,
    purchase: async (buyer, input) =>
      (await ask(PURCHASE, { input: { ...buyer.input, ...input } }, buyer.jwt, buyer.headers)).purchase,

    /** A new buyer with a token, whose `input` asks for one unit of the first item under one fixed key. */
    async enter(sale, id, more) {
      const buyer = await newBuyer(id, more);
      const { token } = await this.access(buyer, sale);
      return {
        ...buyer,
        input: { saleId: sale.id, token, lines: [{ itemId: sale.items[0].id }], idempotencyKey: 'first' },
      };
    },
  };
}

/** `from` is the address that a trusted proxy would report. */
export async function newBuyer(id = randomUUID(), { claims, from } = {}) {
  const jwt = await new SignJWT(claims)
    .setProtectedHeader({ alg: 'HS256' })
    .setSubject(id)
    .setExpirationTime('1h')
    .sign(Buffer.from(JWT_SECRET));
  return { id, jwt, headers: from && { 'x-forwarded-for': from } };
}

/** Asks for a WebSocket, and gives the HTTP status of the answer. */
export function openSocket(node, headers) {
  const socket = new WebSocket(node.url.replace('http', 'ws'), 'graphql-transport-ws', { headers });
  sockets.push({ dispose: () => socket.terminate() });
  return new Promise((resolve) => {
    socket.on('error', () => {});
    socket.on('open', () => resolve({ status: 101, socket }));
    socket.on('unexpected-response', (_request, { statusCode, headers }) =>
      resolve({ status: statusCode, headers }),
    );
  });
}
