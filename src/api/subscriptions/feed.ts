/** Where one subscription's events go. The socket layer implements it. */
export interface Sink<Event> {
  /** Sends an event to this subscriber only. It replaces any unsent event with the same `slot`. */
  send(event: Event, slot?: string): void;
  /**
   * Sends an event that many subscribers get. Pass the same object to all of them, so that it is serialised once.
   * `PLACEHOLDER` in the event is replaced with this subscriber's `filling`, which must need no JSON escaping.
   */
  share(event: Event, filling?: string): void;
}

/** A placeholder. A client cannot put it in a reply as an alias, because GraphQL names have no spaces. */
export const PLACEHOLDER = 'to be filled';

const DONE: IteratorReturnResult<undefined> = { done: true, value: undefined };

/**
 * What a subscription field returns. graphql-ws sees an iterator that yields nothing until it is closed. Events go
 * directly to the sink, which saves several promises per socket and event.
 */
export class Feed<Event> implements AsyncIterableIterator<never> {
  private sink?: Sink<Event>;
  private leave?: () => void;
  private finish?: (result: typeof DONE) => void;

  /** `join` starts the events, and returns a function that stops them. */
  constructor(private readonly join: (sink: Sink<Event>) => () => void) {}

  connect(sink: Sink<Event>): void {
    this.sink = sink;
  }

  /** The events start here, because graphql-ws does not read a feed that the client has already cancelled. */
  next(): Promise<typeof DONE> {
    this.leave = this.join(this.sink as Sink<Event>);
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
