/** Where one subscription's events go. The socket layer implements it. */
export interface Sink<Event> {
  /** Sends an event that this subscriber alone gets. Of unsent events with one `slot`, the last wins. */
  send(event: Event, slot?: string): void;
  /**
   * Sends an event that many get. Pass the same object to all, and it is serialised once. Where it holds `BLANK`, this
   * subscriber is sent `filling`, which must be text that JSON does not escape.
   */
  share(event: Event, filling?: string): void;
}

/** No document can put this in a reply, as no name has a space. */
export const BLANK = 'to be filled';

const DONE: IteratorReturnResult<undefined> = { done: true, value: undefined };

/**
 * What a subscription field returns. To graphql-ws it is an iterator that yields nothing until it is
 * closed; the events go straight to the outlet, which spares several promises per socket and event.
 */
export class Feed<Event> implements AsyncIterableIterator<never> {
  private leave?: () => void;
  private finish?: (result: typeof DONE) => void;

  /** `join` starts the events and returns what stops them. */
  constructor(private readonly join: (sink: Sink<Event>) => () => void) {}

  connect(sink: Sink<Event>): void {
    this.leave = this.join(sink);
  }

  next(): Promise<typeof DONE> {
    return new Promise((resolve) => (this.finish = resolve));
  }

  async return(): Promise<typeof DONE> {
    this.leave?.();
    this.leave = undefined;
    this.finish?.(DONE);
    return DONE;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }
}
