import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { LRUCache } from 'lru-cache';
import { Loop } from '../jobs/loop.js';
import { warnSparingly } from '../telemetry/log.js';
import { defineScript, type Redis, type Script } from './redis.js';

const HEARTBEAT_MS = 1000;
/** Counted in heartbeats and not in time, so that a stall of this process does not look like a failure of Redis. */
const MAX_MISSED_HEARTBEATS = 3;

type Message = [sender: string, number: number, topic: string, payload: unknown];

/**
 * Messages between processes, over Redis pub/sub. A message says what to read again, and is never the only record of a
 * change. Each process numbers its messages and sends a heartbeat every second. So listeners soon notice any lost
 * message (after a broken connection, a failover or a failed send), and call their `onGap` handlers.
 */
export class PubSub<Topics extends object> {
  private readonly events = new EventEmitter();
  private readonly channel: string;
  private readonly script: Script<number>;
  private readonly id = randomUUID();
  private readonly senders = new LRUCache<string, { number: number; missedHeartbeats: number }>({
    max: 10_000,
  });
  private sent = 0;
  private missedHeartbeats = 0;
  private subscribed = false;
  private readonly loop = new Loop('The pub/sub heartbeat', () => this.heartbeat());

  constructor(
    publisher: Redis,
    private readonly listener: Redis,
  ) {
    this.channel = `${publisher.options.keyPrefix}news`;
    this.script = defineScript(publisher, 'publish');
    listener.on('message', (_channel: string, text: string) => this.receive(text));
    listener.on('close', () => (this.subscribed = false));
    listener.on('ready', () => this.loop.wake());
  }

  async start(): Promise<void> {
    // Without Redis, the loop goes on trying.
    await this.ensureSubscribed().catch(() => {});
    this.loop.wake();
  }

  on<Topic extends keyof Topics & string>(topic: Topic, handler: (payload: Topics[Topic]) => void): void {
    this.events.on(topic, handler);
  }

  onGap(handler: () => void): void {
    this.events.on('gap', handler);
  }

  /** Never fails: a message that is not sent leaves a gap. */
  publish<Topic extends keyof Topics & string>(topic: Topic, payload: Topics[Topic]): Promise<unknown> {
    return this.send(topic, payload);
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  private receive(text: string): void {
    try {
      const [sender, number, topic, payload] = JSON.parse(text) as Message;
      const last = this.senders.get(sender)?.number ?? 0;
      this.senders.set(sender, { number: Math.max(number, last), missedHeartbeats: 0 });
      if (sender === this.id) this.missedHeartbeats = 0;
      if (number > last + 1) this.events.emit('gap');
      this.events.emit(topic, payload);
    } catch (error) {
      warnSparingly('A pub/sub message could not be handled', error);
    }
  }

  /** A sender that has become silent may have stopped before it sent its last messages. */
  private forgetSilentSenders(): void {
    const silent = [...this.senders.entries()].filter(
      ([, sender]) => ++sender.missedHeartbeats > MAX_MISSED_HEARTBEATS,
    );
    for (const [id] of silent) this.senders.delete(id);
    if (silent.length > 0) this.events.emit('gap');
  }

  private async heartbeat(): Promise<number> {
    await this.ensureSubscribed().catch(() => {});
    if (!this.subscribed) {
      // No message can arrive, so listeners fall back to polling.
      this.events.emit('gap');
      return HEARTBEAT_MS;
    }
    this.forgetSilentSenders();
    if (this.missedHeartbeats++ < MAX_MISSED_HEARTBEATS) {
      await this.send('beat', null);
    } else {
      this.missedHeartbeats = 0;
      this.subscribed = false;
      this.listener.disconnect(true);
    }
    return HEARTBEAT_MS;
  }

  private async ensureSubscribed(): Promise<void> {
    if (this.subscribed) return;
    await this.listener.subscribe(this.channel);
    this.subscribed = true;
    this.events.emit('gap');
  }

  private send(topic: string, payload: unknown): Promise<unknown> {
    const message: Message = [this.id, ++this.sent, topic, payload];
    return this.script(['{news}'], [this.channel, JSON.stringify(message)]).catch(() => {});
  }
}
