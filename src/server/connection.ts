import type { Duplex } from 'node:stream';
import type { ExecutionResult } from 'graphql';
import { CloseCode } from 'graphql-ws';
import type { WebSocket } from 'ws';
import type { Context } from '../api/context.js';
import type { Outlet } from '../broadcast/feed.js';
import { BLANK } from '../broadcast/feed.js';
import { countRequest } from '../platform/turn.js';
import { formatError } from './format-error.js';
import { type Operation, resultText, type Variables } from './operations.js';
import type { SignIn } from './sign-in.js';

const MAX_SHORT_FRAME = 65_535;
const SUBSCRIPTION_BURST = 40;
const SUBSCRIPTIONS_PER_BEAT = 3;

/** One client's socket. */
export class Connection {
  /** Set while it counts against its buyer's quota. */
  countedBuyerId?: string;
  answeredPing = true;
  /** Of the heartbeat, counted up each second. It starts anywhere, which spreads the pings. */
  beats = Math.floor(Math.random() * 1000);
  private subscribedAtBeat = 0;
  private recentSubscriptions = 0;
  lastMessageBytes = 0;
  /** The size of the message that opened each subscription, which is kept for as long as that lasts. */
  readonly keptBytes = new Map<string, number>();
  /** What waits for a slow reader: the latest frame for each subscription and slot. */
  private unsent?: Map<string, string>;

  constructor(
    readonly socket: WebSocket,
    private readonly stream: Duplex,
    private readonly signIn: SignIn,
    /** Anonymous until the client has said who it is. */
    public context: Context,
  ) {}

  read(message: Buffer): string {
    countRequest();
    this.lastMessageBytes = message.length;
    return message.toString();
  }

  /** Each subscription is validated, and may read a store, so a socket cannot churn through them. */
  maySubscribe(): boolean {
    const elapsed = this.beats - this.subscribedAtBeat;
    this.subscribedAtBeat = this.beats;
    this.recentSubscriptions = Math.max(this.recentSubscriptions - elapsed * SUBSCRIPTIONS_PER_BEAT, 0);
    if (this.recentSubscriptions >= SUBSCRIPTION_BURST) return false;
    this.recentSubscriptions++;
    return true;
  }

  /** Closes the socket of a buyer whose JWT has expired. graphql-ws clients then connect again. */
  closeIfExpired(): boolean {
    const expired = this.signIn.hasExpired(this.context.viewer);
    if (expired) this.socket.close(CloseCode.Forbidden, 'The JWT has expired');
    return expired;
  }

  sendLatest(prefix: string, slot: string, payload: string): void {
    const frame = `${prefix}${payload}}`;
    if (!this.unsent && !this.stream.writableNeedDrain) return void this.write(frame);
    if (!this.unsent) this.stream.once('drain', () => this.flush());
    this.unsent ??= new Map();
    this.unsent.set(prefix + slot, frame);
  }

  /** Once a subscription is over, its id may be used for another. */
  forget(id: string): void {
    this.keptBytes.delete(id);
    for (const key of this.unsent?.keys() ?? [])
      if (key.startsWith(framePrefix(id))) this.unsent?.delete(key);
  }

  private flush(): void {
    const frames = this.unsent?.values() ?? [];
    this.unsent = undefined;
    for (const frame of frames) this.write(frame);
  }

  /** One write for the usual short frame, where ws would make a buffer for its header, and then two. */
  private write(text: string): void {
    const { length } = text;
    if (this.socket.readyState !== this.socket.OPEN) return;
    if (length > MAX_SHORT_FRAME || Buffer.byteLength(text) !== length) return void this.socket.send(text);
    const size =
      length < 126 ? String.fromCharCode(length) : String.fromCharCode(126, length >> 8, length & 255);
    this.stream.write(`\x81${size}${text}`, 'latin1');
  }
}

const framePrefix = (id: string): string => `{"id":${JSON.stringify(id)},"type":"next","payload":`;

/** For each shared event, its text under each operation and set of variables. */
const sharedPayloads = new WeakMap<object, Map<Operation, Map<string, string>>>();

function entryOf<Key, Value>(
  map: { get(key: Key): Value | undefined; set(key: Key, value: Value): unknown },
  key: Key,
  make: () => Value,
): Value {
  let value = map.get(key);
  if (value === undefined) {
    value = make();
    map.set(key, value);
  }
  return value;
}

/** Writes one subscription's `next` frames, in graphql-ws's format. */
export class SocketOutlet implements Outlet<object> {
  private readonly prefix: string;
  private readonly variablesJson: string;

  constructor(
    private readonly connection: Connection,
    id: string,
    private readonly operation: Operation,
    private readonly variables: Variables,
  ) {
    this.prefix = framePrefix(id);
    this.variablesJson = JSON.stringify(variables ?? {});
  }

  send(event: object, slot = ''): void {
    if (!this.connection.closeIfExpired()) this.connection.sendLatest(this.prefix, slot, this.render(event));
  }

  share(event: object, filling?: string): void {
    if (filling && this.connection.closeIfExpired()) return;
    const byOperation = entryOf(sharedPayloads, event, () => new Map());
    const byVariables = entryOf(byOperation, this.operation, () => new Map<string, string>());
    const payload = entryOf(byVariables, this.variablesJson, () => this.render(event));
    this.connection.sendLatest(this.prefix, '', filling ? payload.replaceAll(BLANK, filling) : payload);
  }

  private render(event: object): string {
    try {
      // An event is plain data, so nothing in it is awaited.
      return resultText(
        this.operation.run(event, this.connection.context, this.variables) as ExecutionResult,
      );
    } catch (error) {
      // A throw would cost everyone after this subscriber their event.
      return JSON.stringify({ errors: [formatError(error)] });
    }
  }
}
