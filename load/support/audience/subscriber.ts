import { type ClientOptions, WebSocket } from 'ws';
import type { Access } from '../../../src/client/documents.js';

const WATCH =
  'subscription ($id: ID!) { access: purchaseAccess(saleId: $id) { state token position unitsLeft } }';

export interface Subscriber {
  url: string;
  saleId: string;
  jwt: string;
  /** Of every change after the first state. */
  onAccess(access: Access): void;
  onLost(): void;
}

/** A minimal graphql-ws client, which leaves more CPU for the server. Resolves to undefined if the server refuses it. */
export function subscribe(
  { url, saleId, jwt, onAccess, onLost }: Subscriber,
  options: ClientOptions & { localPort?: number } = {},
): Promise<WebSocket | undefined> {
  const socket = new WebSocket(url.replace('http', 'ws'), 'graphql-transport-ws', {
    ...options,
    perMessageDeflate: false,
  });
  const send = (message: object): void => socket.send(JSON.stringify(message));
  let isSubscribed = false;
  return new Promise((resolve) => {
    socket.on('open', () => send({ type: 'connection_init', payload: { authorization: `Bearer ${jwt}` } }));
    socket.on('error', () => {}).on('close', () => (isSubscribed ? onLost() : resolve(undefined)));
    socket.on('message', (data) => {
      const { type, payload } = JSON.parse(String(data));
      if (type === 'connection_ack')
        send({ id: '1', type: 'subscribe', payload: { query: WATCH, variables: { id: saleId } } });
      if (type === 'error') socket.terminate();
      if (type !== 'next') return;
      if (isSubscribed) onAccess(payload.data.access);
      else resolve(socket);
      isSubscribed = true;
    });
  });
}
