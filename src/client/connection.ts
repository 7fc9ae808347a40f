import { type Client, createClient, type Sink } from 'graphql-ws';
import {
  type ApiOptions,
  authorizationOf,
  backOffMs,
  type ErrorJson,
  type Operation,
  RequestError,
  type Runner,
  run,
  sleep,
  toRequestError,
} from './api.js';

const PING_MS = 15_000;
const SILENCE_MS = 10_000;

export interface ConnectionOptions extends ApiOptions {
  /** For runtimes with no global WebSocket. */
  webSocketImpl?: unknown;
  /** Keeps queries and mutations off the socket. */
  httpOnly?: boolean;
}

/** One socket for a buyer's subscriptions and calls. It opens with the first subscription, and reconnects until the last has ended. */
export class Connection implements Runner {
  isOpen = false;
  /** Set it when the socket may have died unnoticed. Calls then use HTTP until a message arrives on it. */
  isInDoubt = false;
  readonly onLost = new Set<() => void>();
  private readonly socket: Client;
  private readonly calls = new Set<Promise<unknown>>();
  private pongTimer?: ReturnType<typeof setTimeout>;

  constructor(private readonly options: ConnectionOptions) {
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
        message: () => {
          this.isInDoubt = false;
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

  subscribe<Data>(
    query: string,
    variables: Record<string, unknown>,
    sink: Sink<{ data?: Data | null }>,
  ): () => void {
    return this.socket.subscribe<Data>({ query, variables }, sink);
  }

  /** Uses the socket if it is open, because a new HTTP connection in a rush costs a TLS handshake. */
  run<Data, Variables extends object>(
    operation: Operation<Data, Variables>,
    variables: NoInfer<Variables>,
  ): Promise<Data> {
    const overHttp = (): Promise<Data> => run(this.options, operation, variables);
    if (!this.isOpen || this.isInDoubt || this.options.httpOnly) return overHttp();
    // HTTP gets a fresh bearer token, while the socket keeps the one that it opened with.
    return this.runOnSocket<Data>(operation, variables).catch((error: RequestError) =>
      error.code === 'UNAUTHENTICATED' ? overHttp() : Promise.reject(error),
    );
  }

  /** Calls that are on their way still get their replies. */
  close(): void {
    this.isOpen = false;
    clearTimeout(this.pongTimer);
    const dispose = (): unknown => Promise.resolve(this.socket.dispose()).catch(() => {});
    if (this.calls.size === 0) dispose();
    else void Promise.allSettled(this.calls).then(dispose);
  }

  private runOnSocket<Data>(query: string, variables: object): Promise<Data> {
    let onLost: () => void;
    const silence = setTimeout(() => this.socket.terminate(), SILENCE_MS);
    const call = new Promise<Data>((resolve, reject) => {
      const fail = (cause?: unknown): void =>
        reject(
          Array.isArray(cause)
            ? toRequestError(cause[0] as ErrorJson)
            : new RequestError('The socket closed before the reply came.', 'NETWORK'),
        );
      const cancel = this.socket.subscribe<Data>(
        { query, variables: { ...variables } },
        {
          next: ({ data, errors }) => (errors ? fail(errors) : resolve(data as Data)),
          error: fail,
          complete: fail,
        },
      );
      // Otherwise graphql-ws would send the call again when it reconnects, and the caller would not know of the first.
      onLost = () => {
        cancel();
        fail();
      };
      this.onLost.add(onLost);
    }).finally(() => {
      clearTimeout(silence);
      this.onLost.delete(onLost);
      this.calls.delete(call);
    });
    this.calls.add(call);
    return call;
  }
}
