import type { ExecutionResult } from 'graphql';
import type { Context } from '../../api/context.js';
import { PLACEHOLDER, type Sink } from '../../api/subscriptions/feed.js';
import { formatError } from '../graphql/format-error.js';
import { type Operation, resultText, type Variables } from '../graphql/operations.js';
import { COST_MS, COST_MS_PER_BYTE } from '../overload/costs.js';
import type { Meter } from '../overload/meter.js';
import type { Connection } from './connection.js';
import { framePrefix } from './frame-writer.js';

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

/** Writes one subscription's `next` frames, in graphql-ws's format, and charges the subscriber for them. */
export class SocketSink implements Sink<object> {
  private readonly prefix: string;
  private readonly variablesJson: string;

  constructor(
    private readonly connection: Connection,
    id: string,
    private readonly operation: Operation,
    private readonly variables: Variables,
    private readonly context: Context,
    private readonly meter: Meter,
  ) {
    this.prefix = framePrefix(id);
    this.variablesJson = JSON.stringify(variables ?? {});
  }

  send(event: object, slot = ''): void {
    if (this.connection.closeIfExpired() || !this.connection.canAfford(this.meter)) return;
    this.write(slot, this.render(event), this.operation.msPerByte);
  }

  share(event: object, filling?: string): void {
    if ((filling && this.connection.closeIfExpired()) || !this.connection.canAfford(this.meter)) return;
    const byOperation = entryOf(sharedPayloads, event, () => new Map());
    const byVariables = entryOf(byOperation, this.operation, () => new Map<string, string>());
    // Rendering an established operation's shared payload is not charged to the subscriber who happens to be first.
    const isOwn = !this.operation.isEstablished && !byVariables.has(this.variablesJson);
    const payload = entryOf(byVariables, this.variablesJson, () => this.render(event));
    const msPerByte = isOwn ? this.operation.msPerByte : COST_MS_PER_BYTE.ready;
    this.write('', filling ? payload.replaceAll(PLACEHOLDER, filling) : payload, msPerByte);
  }

  private write(slot: string, payload: string, msPerByte: number): void {
    this.meter.charge(COST_MS.message + payload.length * msPerByte);
    this.connection.output.sendLatest(this.prefix, slot, payload);
  }

  private render(event: object): string {
    try {
      // An event is plain data, so nothing in it is awaited.
      return resultText(this.operation.run(event, this.context, this.variables) as ExecutionResult);
    } catch (error) {
      // If this threw, the remaining subscribers would not get the event.
      return JSON.stringify({ errors: [formatError(error)] });
    }
  }
}
