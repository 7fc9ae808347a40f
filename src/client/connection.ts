import { type Client, createClient, type Sink } from 'graphql-ws';
import { type ApiOptions, authorizationOf, backOffMs, sleep } from './api.js';

const PING_MS = 15_000;
const SILENCE_MS = 10_000;

export interface ConnectionOptions extends ApiOptions {
  /** For runtimes with no global WebSocket. */
  webSocketImpl?: unknown;
}

/** One socket for all of a buyer's subscriptions. It opens with the first, and reconnects until the last has ended. */
export class Connection {
  isOpen = false;
  readonly onLost = new Set<() => void>();
  private readonly socket: Client;
  private pongTimer?: ReturnType<typeof setTimeout>;

  constructor(options: ConnectionOptions) {
    this.socket = createClient({
      url: options.url.replace(/^http/, 'ws'),
      webSocketImpl: options.webSocketImpl,
      connectionParams: () => authorizationOf(options),
      retryAttempts: Number.POSITIVE_INFINITY,
      shouldRetry: () => this.onLost.size > 0,
      retryWait: (tries) => sleep(backOffMs(tries)),
      connectionAckWaitTimeout: SILENCE_MS,
      // Little is sent during a countdown, so only a ping can detect a dead connection.
      keepAlive: PING_MS,
      on: {
        connected: () => {
          this.isOpen = true;
        },
        ping: (received) => {
          if (!received) this.pongTimer = setTimeout(() => this.socket.terminate(), SILENCE_MS);
        },
        pong: () => clearTimeout(this.pongTimer),
        closed: () => {
          this.isOpen = false;
          clearTimeout(this.pongTimer);
          for (const listener of this.onLost) listener();
        },
      },
    });
  }

  subscribe<Data>(query: string, saleId: string, sink: Sink<{ data?: Data | null }>): () => void {
    return this.socket.subscribe<Data>({ query, variables: { saleId } }, sink);
  }

  close(): void {
    clearTimeout(this.pongTimer);
    Promise.resolve(this.socket.dispose()).catch(() => {});
  }
}
