import { backOffMs, type ErrorJson, type Operation, RequestError, toRequestError } from './api.js';
import type { Connection } from './connection.js';

export interface FeedSource<Data, Value> {
  /** They are read again each time the socket reconnects. */
  variables: { saleId: string };
  subscription: Operation<Data, { saleId: string }>;
  read(data: Data): Value;
  /** Gets the same value with a query. */
  fetch(): Promise<Value>;
  /** Whether values are changes to merge. If so, no value replaces another, and a quiet subscription is normal. */
  isIncremental?: boolean;
  /** The minimum time between polls. */
  minPollMs?: number;
  onValue(value: Value): void;
  onPolled?(): void;
  /** Called with an error that a retry cannot fix. The feed has stopped. */
  onFailure(error: Error): void;
}

const POLL_MS = 2000;

const isFatal = (error: unknown): boolean =>
  !(error instanceof RequestError && (error.isPassing || error.code === 'INTERNAL_SERVER_ERROR'));

/** Follows a value by subscription, and polls while the socket does not deliver it. */
export class Feed<Data, Value> {
  /** The number of consecutive failed polls. */
  failures = 0;
  private hasData = false;
  private isClosed = false;
  private deliveries = 0;
  private unsubscribe?: () => void;
  private timer?: ReturnType<typeof setTimeout>;

  constructor(
    private readonly connection: Connection,
    private readonly source: FeedSource<Data, Value>,
  ) {
    connection.onLost.add(this.fallBack);
    this.subscribe(true);
    // The socket usually delivers long before this poll is due.
    this.pollIn(POLL_MS);
  }

  get isLive(): boolean {
    return this.hasData || Boolean(this.source.isIncremental && this.unsubscribe && this.connection.isOpen);
  }

  /** Polls once, now. Resolves to the server's `retryAfterMs`, if it sent one. */
  async poll(): Promise<number | undefined> {
    if (this.isClosed) return undefined;
    const takeReply = this.expectReply();
    try {
      const value = await this.source.fetch();
      this.failures = 0;
      takeReply(value);
      if (!this.unsubscribe && !this.isClosed) this.subscribe();
      return undefined;
    } catch (error) {
      this.failures++;
      if (isFatal(error)) this.fail(error as Error);
      return (error as RequestError).retryAfterMs;
    } finally {
      this.source.onPolled?.();
    }
  }

  /** Call this before a request. The returned function delivers the reply, unless a newer value arrived first. */
  expectReply(): (value: Value) => void {
    const { deliveries } = this;
    return (value) => {
      if (this.source.isIncremental || deliveries === this.deliveries) this.deliver(value);
    };
  }

  /** Call it after a change to the variables. The new subscription comes first, or the socket would close. */
  resubscribe(): void {
    const { unsubscribe } = this;
    this.subscribe();
    unsubscribe?.();
  }

  close(): void {
    this.isClosed = true;
    clearTimeout(this.timer);
    this.connection.onLost.delete(this.fallBack);
    this.unsubscribe?.();
  }

  private deliver(value: Value): void {
    this.deliveries++;
    if (!this.isClosed) this.source.onValue(value);
  }

  private fail(error: Error): void {
    if (this.isClosed) return;
    this.close();
    this.source.onFailure(error);
  }

  private subscribe(isFirst = false): void {
    const { subscription, variables, read } = this.source;
    const ended = (errors?: unknown): void => {
      if (this.unsubscribe !== unsubscribe) return;
      this.unsubscribe = undefined;
      this.fallBack();
      // Confirm the error over HTTP, which gets a fresh bearer token. The socket's token may have expired.
      if (isFirst && Array.isArray(errors) && isFatal(toRequestError(errors[0] as ErrorJson))) this.poll();
    };
    const unsubscribe = this.connection.subscribe<Data>(subscription, variables, {
      next: ({ data }) => {
        if (!data) return this.fallBack();
        this.hasData = true;
        this.deliver(read(data));
      },
      error: ended,
      complete: ended,
    });
    this.unsubscribe = unsubscribe;
  }

  private readonly fallBack = (): void => {
    this.hasData = false;
    this.pollIn(POLL_MS);
  };

  private pollIn(ms: number): void {
    if (this.isClosed) return;
    this.timer ??= setTimeout(
      async () => {
        const askedMs = this.isLive ? undefined : await this.poll();
        this.timer = undefined;
        if (!this.isLive)
          this.pollIn(Math.max(this.source.minPollMs ?? POLL_MS, askedMs ?? backOffMs(this.failures)));
      },
      ms * (1 + Math.random() / 2),
    );
  }
}
