import { type Client, createClient } from 'graphql-ws';
import { type ApiOptions, backOffMs, RequestError, request, sleep } from './api.js';
import { type Access, POLL_ACCESS, WATCH_ACCESS } from './documents.js';

const POLL_MS = 2000;
const PING_MS = 15_000;
const SILENCE_MS = 10_000;

export interface WatchOptions extends ApiOptions {
  saleId: string;
  /** For runtimes with no global WebSocket. */
  webSocketImpl?: unknown;
}

/** Follows a buyer's access over a socket, and polls for as long as there is none. */
export class AccessWatch {
  current?: Access;
  private failure?: Error;
  private readonly socket: Client;
  private readonly listeners = new Set<() => void>();
  private pongTimer?: ReturnType<typeof setTimeout>;
  private pollTimer?: ReturnType<typeof setInterval>;

  constructor(private readonly options: WatchOptions) {
    this.socket = createClient({
      url: options.url.replace(/^http/, 'ws'),
      webSocketImpl: options.webSocketImpl,
      connectionParams: async () => ({ authorization: `Bearer ${await options.bearer()}` }),
      retryAttempts: Number.POSITIVE_INFINITY,
      shouldRetry: () => !this.failure,
      retryWait: (tries) => sleep(backOffMs(tries)),
      connectionAckWaitTimeout: SILENCE_MS,
      // Nothing is sent during a countdown, so only a ping can tell that the line has gone dead.
      keepAlive: PING_MS,
      on: {
        ping: (received) => {
          if (!received) this.pongTimer = setTimeout(() => this.socket.terminate(), SILENCE_MS);
        },
        pong: () => clearTimeout(this.pongTimer),
        closed: () => {
          clearTimeout(this.pongTimer);
          this.startPolling();
        },
      },
    });
    // Until the socket has spoken. It usually does so long before the first poll is due.
    this.startPolling();
    this.socket.subscribe<{ purchaseAccess: Access }>(
      { query: WATCH_ACCESS, variables: { saleId: options.saleId } },
      {
        next: ({ data }) => {
          this.stopPolling();
          if (data) this.set(data.purchaseAccess);
        },
        // Polling meets the same fault, and tells a passing one from a lasting one.
        error: () => this.startPolling(),
        complete: () => {},
      },
    );
  }

  /** Resolves with the first access, from now on, that passes `test`. */
  until(test: (access: Access) => boolean): Promise<Access> {
    return new Promise((resolve, reject) => {
      const check = (): void => {
        if (this.failure) reject(this.failure);
        else if (this.current && test(this.current)) resolve(this.current);
        else return;
        this.listeners.delete(check);
      };
      this.listeners.add(check);
      check();
    });
  }

  async poll(): Promise<void> {
    try {
      const { saleId } = this.options;
      this.set(
        (await request<{ purchaseAccess: Access }>(this.options, POLL_ACCESS, { saleId })).purchaseAccess,
      );
    } catch (error) {
      if (!(error instanceof RequestError && error.isPassing)) this.close(error as Error);
    }
  }

  close(reason = new Error('The buyer has left the sale.')): void {
    this.failure ??= reason;
    clearTimeout(this.pongTimer);
    this.stopPolling();
    Promise.resolve(this.socket.dispose()).catch(() => {});
    for (const listener of this.listeners) listener();
  }

  private set(access: Access): void {
    // A poll can be overtaken by the socket.
    if (access.state === 'WAITING_FOR_START' && this.current?.state === 'GRANTED') return;
    this.current = access;
    for (const listener of this.listeners) listener();
  }

  private startPolling(): void {
    if (!this.failure) this.pollTimer ??= setInterval(() => this.poll(), POLL_MS * (1 + Math.random() / 2));
  }

  private stopPolling(): void {
    clearInterval(this.pollTimer);
    this.pollTimer = undefined;
  }
}
