import { randomUUID } from 'node:crypto';
import { setImmediate as nextTick } from 'node:timers/promises';
import { getIntrospectionQuery } from 'graphql';
import type { WebSocket } from 'ws';
import { POLL_SALE, WATCH_ORDERS, WATCH_SALE } from '../../../src/client/documents.js';
import type { Source } from './source.js';

/** The sales that floods ask about. */
export interface Targets {
  /** The one that ordinary buyers are in. */
  saleId: string;
  itemId: string;
  captchaSaleId: string;
  /** A fair line with a full page of tickets. */
  lineSaleId: string;
  lineItemId: string;
  /** Where accounts with a history have their orders. */
  pastSaleId: string;
}

export interface Flood {
  /** Its accounts first get orders and a ledger. */
  needsHistory?: boolean;
  /** It opens connections of its own, where the others reuse theirs. */
  connects?: boolean;
  /** Connections from all sources together, if not the usual number. */
  connections?: number;
  /** Each connection repeats this, without a pause. `n` is different each time. */
  send(source: Source, targets: Targets, n: number): Promise<void>;
}

const times = (count: number, text: (index: number) => string): string =>
  Array.from({ length: count }, (_, index) => text(index)).join(' ');
const aliased = (count: number, field: string, prefix = 'a'): string =>
  times(count, (index) => `${prefix}${index}: ${field}`);

const SALE = 'id title phase items { id sku label price stock remaining product { id name } }';
const ORDER = 'id status total lines { sku quantity } history { event at } address { name city }';
const ADDRESS = '{ name: "A", line1: "1 Main Street", city: "Oslo", postalCode: "0150", country: "NO" }';
const POST_HEAD = 'POST /graphql HTTP/1.1\r\nhost: flood\r\ncontent-type: application/json\r\n';

const manySales = ({ saleId }: Targets, n: number): string =>
  `{ ${aliased(85, `sale(id: "${saleId}") { ...S }`, `n${Math.floor(n / 3)}_`)} } fragment S on Sale { ${SALE} }`;

type Query = (targets: Targets, n: number) => string;

/** An unused variable keeps each request from sharing another's reply. */
const byVisitor = (query: Query): Flood => ({
  send: (source, targets, n) => source.post({ query: query(targets, n), variables: { n } }),
});
const byAccount = (query: Query): Flood => ({
  send: (source, targets, n) =>
    source.post({ query: query(targets, n), variables: { n } }, source.identity.jwt),
});

const subscribe = (socket: WebSocket, id: number, query: string, variables?: object): void =>
  socket.send(JSON.stringify({ id: String(id), type: 'subscribe', payload: { query, variables } }));

/** As fast as the socket takes them. */
async function keepSending(socket: WebSocket, send: (sent: number) => void): Promise<void> {
  for (let sent = 0; socket.readyState === socket.OPEN; await nextTick())
    if (socket.bufferedAmount < 100_000) send(sent++);
}

const onSocket = (query: Query): Flood => ({
  connects: true,
  send: (source, targets, n) =>
    source.socket(source.identity.jwt, (socket) =>
      keepSending(socket, (id) => subscribe(socket, id, query(targets, 1000 * n + id))),
    ),
});

const manyPurchases: Query = ({ saleId, itemId }) =>
  `mutation { ${aliased(100, `purchase(input: { saleId: "${saleId}", token: "x", lines: [{ itemId: "${itemId}" }], idempotencyKey: "k" }) { __typename }`)} }`;

/** Each takes one thing that the schema and the stated limits allow as far as it goes. */
export const FLOODS: Record<string, Flood> = {
  aliases: byVisitor(manySales),
  'account-aliases': byAccount(manySales),
  'new-documents': byVisitor((_, n) => `{ t${n}: serverTime }`),
  fragments: byAccount(
    (_, n) =>
      `query Q${n} { ${times(200, (i) => `...F${i}`)} } ${times(200, (i) => `fragment F${i} on Query { __typename }`)}`,
  ),
  introspection: byVisitor(() => getIntrospectionQuery()),
  'invalid-documents': byVisitor((_, n) => `{ ${times(1400, (i) => `purchaseAcces${n}_${i}`)} }`),
  'located-errors': byAccount(() => `${'\n'.repeat(40_000)}{ sale(${times(1500, () => 'id: 1')}) { id } }`),
  'big-variables': {
    send: (source, { saleId }, n) =>
      source.post({
        query: POLL_SALE,
        variables: {
          saleId,
          n,
          more: Object.fromEntries(Array.from({ length: 990 }, (_, i) => [`${n}_${i}`, 'x'.repeat(70)])),
        },
      }),
  },
  'big-bodies': { send: (source) => source.post(`${'['.repeat(49_000)}${']'.repeat(49_000)}`) },
  'oversized-bodies': { send: (source) => source.post(' '.repeat(3_900_000)) },
  'bad-jwts': {
    send: (source, _, n) =>
      source.post(
        { query: '{ myOrders { nextCursor } }' },
        `${source.identity.jwt.slice(0, -8)}${10_000_000 + n}`,
      ),
  },
  'unknown-ids': { send: (source) => source.post({ query: POLL_SALE, variables: { saleId: randomUUID() } }) },
  'aliased-unknown-ids': byVisitor(
    () => `{ ${times(100, (i) => `a${i}: sale(id: "${randomUUID()}") { id }`)} }`,
  ),
  'sale-pages': byVisitor(
    (_, n) => `{ ${aliased(10, `sales(first: 100, after: "${1000 + n}") { nodes { ${SALE} } }`)} }`,
  ),
  'draw-pages': {
    send: (source, { lineSaleId }, n) =>
      source.get(`{ draw(saleId: "${lineSaleId}", after: "${n % 1000}") { tickets } }`),
  },
  'cheap-queries': byVisitor(() => '{ serverTime }'),
  orders: {
    ...byAccount(() => `{ ${aliased(30, `myOrders(first: 100) { nodes { ${ORDER} } }`)} }`),
    needsHistory: true,
  },
  ledger: {
    ...byAccount(() => `{ ${aliased(30, 'myLedger(currency: "USD", first: 1000) { nextCursor }')} }`),
    needsHistory: true,
  },
  mutations: byAccount(
    () => `mutation { ${aliased(100, `setDefaultAddress(address: ${ADDRESS}) { name }`)} }`,
  ),
  purchases: byAccount(manyPurchases),
  payments: byAccount(
    () => `mutation { ${aliased(100, `payOrder(orderId: "${randomUUID()}") { __typename }`)} }`,
  ),
  captchas: byAccount(
    ({ captchaSaleId }) =>
      `mutation { ${aliased(30, `requestChallenge(saleId: "${captchaSaleId}") { ... on Challenge { image } }`)} }`,
  ),
  joins: byAccount(
    ({ lineSaleId, lineItemId }) =>
      `mutation { ${times(50, (i) => `j${i}: joinLine(input: { saleId: "${lineSaleId}", lines: [{ itemId: "${lineItemId}" }] }) { __typename } l${i}: leaveLine(saleId: "${lineSaleId}") { __typename }`)} }`,
  ),
  'socket-aliases': onSocket(manySales),
  'socket-new-documents': onSocket((_, n) => `{ t${n}: serverTime }`),
  'socket-purchases': onSocket(manyPurchases),
  'order-updates': {
    connects: true,
    needsHistory: true,
    send: (source, { pastSaleId: saleId }) =>
      source.socket(source.identity.jwt, (socket) => {
        for (let id = 0; id < 20; id++) subscribe(socket, id, WATCH_ORDERS, { saleId });
        socket.once('message', () => socket.terminate());
      }),
  },
  subscriptions: {
    connects: true,
    send: (source, { saleId }, n) =>
      source.socket(undefined, (socket) => {
        for (let id = 0; id < 20; id++)
          subscribe(
            socket,
            id,
            `subscription { saleUpdates(saleId: "${saleId}") { ${aliased(60, 'sale { ...S }', `n${n}_${id}_`)} } } fragment S on Sale { ${SALE} }`,
          );
      }),
  },
  'subscription-churn': {
    connects: true,
    send: (source, { saleId }) =>
      source.socket(source.identity.jwt, (socket) =>
        keepSending(socket, (id) => {
          subscribe(socket, id, WATCH_SALE, { saleId });
          socket.send(JSON.stringify({ id: String(id), type: 'complete' }));
        }),
      ),
  },
  'socket-churn': {
    connects: true,
    send: (source) => source.socket(undefined, (socket) => socket.terminate()),
  },
  'socket-messages': {
    connects: true,
    send(source) {
      const ping = `{"type":"ping","payload":{"a":[${'{},'.repeat(10_000)}0]}}`;
      return source.socket(undefined, (socket) => keepSending(socket, () => socket.send(ping)));
    },
  },
  'idle-sockets': {
    connects: true,
    connections: 2000,
    send: (source, { saleId }) =>
      source.socket(undefined, (socket) => subscribe(socket, 0, WATCH_SALE, { saleId })),
  },
  'slow-bodies': {
    connects: true,
    connections: 2000,
    send: (source) => source.dawdle(`${POST_HEAD}content-length: 90000\r\n\r\n`, ' '),
  },
  'idle-connections': {
    connects: true,
    connections: 2000,
    send: (source) => source.dawdle(POST_HEAD, 'a'),
  },
};
