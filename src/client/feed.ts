import { backOffMs, type ErrorJson, type Operation, RequestError, toRequestError } from './api.js';
import type { Connection } from './connection.js';

export interface FeedSource<Data, Value> {
  saleId: string;
  subscription: Operation<Data, { saleId: string }>;
  read(data: Data): Value;
  /** Gets the same over HTTP. */
  fetch(): Promise<Value>;
  /** Whether values are changes to be merged, so that none supersedes another and silence is normal. */
  isIncremental?: boolean;
  /** Between polls, at least. */
  restMs?: number;
  onValue(value: Value): void;
  onPolled?(): void;
  /** A fault that trying again will not mend. The feed has stopped. */
  onFailure(error: Error): void;
}

const POLL_MS = 2000;

const isLasting = (error: unknown): boolean =>
  !(error instanceof RequestError && (error.isPassing || error.code === 'INTERNAL_SERVER_ERROR'));

/** Follows something over the socket, and polls for as long as the socket does not deliver it. */
export class Feed<Data, Value> {
  /** Of polls, in a row. */
  failures = 0;
  private hasHeard = false;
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
    // The socket usually speaks long before this poll is due.
    this.pollIn(POLL_MS);
  }

  get isLive(): boolean {
    return this.hasHeard || Boolean(this.source.isIncremental && this.unsubscribe && this.connection.isOpen);
  }

  /** Asks once, now. Resolves to how long the server wants to be left alone, if it says. */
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
      if (isLasting(error)) this.fail(error as Error);
      return (error as RequestError).retryAfterMs;
    } finally {
      this.source.onPolled?.();
    }
  }

  /** Call before asking. What it returns delivers the reply, unless something newer has overtaken that. */
  expectReply(): (value: Value) => void {
    const { deliveries } = this;
    return (value) => {
      if (this.source.isIncremental || deliveries === this.deliveries) this.deliver(value);
    };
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
    const { subscription, saleId, read } = this.source;
    const ended = (errors?: unknown): void => {
      this.unsubscribe = undefined;
      this.fallBack();
      // HTTP has the last word: it asks for the bearer anew, where the socket's may have aged.
      if (isFirst && Array.isArray(errors) && isLasting(toRequestError(errors[0] as ErrorJson))) this.poll();
    };
    this.unsubscribe = this.connection.subscribe<Data>(subscription, saleId, {
      next: ({ data }) => {
        if (!data) return this.fallBack();
        this.hasHeard = true;
        this.deliver(read(data));
      },
      error: ended,
      complete: ended,
    });
  }

  private readonly fallBack = (): void => {
    this.hasHeard = false;
    this.pollIn(POLL_MS);
  };

  private pollIn(ms: number): void {
    if (this.isClosed) return;
    this.timer ??= setTimeout(
      async () => {
        const askedMs = this.isLive ? undefined : await this.poll();
        this.timer = undefined;
        if (!this.isLive)
          this.pollIn(Math.max(this.source.restMs ?? POLL_MS, askedMs ?? backOffMs(this.failures)));
      },
      ms * (1 + Math.random() / 2),
    );
  }
}
