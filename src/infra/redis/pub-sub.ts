import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { LRUCache } from 'lru-cache';
import { Loop } from '../jobs/loop.js';
import { warnSparingly } from '../telemetry/log.js';
import type { Redis, Script } from './redis.js';
import { defineScript } from './redis.js';

const BEAT_MS = 1000;
/** Beats, not time, so that a stall of this process does not count against Redis. */
const MAX_UNHEARD_BEATS = 3;

type Message = [sender: string, number: number, topic: string, payload: unknown];

/**
 * Hints between processes, over Redis pub/sub. A hint says what to read again and is never the only
 * record of anything. Each process numbers its messages and sends one every second, so however one
 * is lost (a cut line, a failover, a failed send), every listener soon knows, and calls `onGap`.
 */
export class PubSub<Topics extends object> {
  private readonly events = new EventEmitter();
  private readonly channel: string;
  private readonly script: Script<number>;
  private readonly id = randomUUID();
  private readonly senders = new LRUCache<string, { number: number; unheardBeats: number }>({ max: 10_000 });
  private sent = 0;
  private unheardBeats = 0;
  private subscribed = false;
  private readonly loop = new Loop('Listening for news', () => this.beat());

  constructor(
    publisher: Redis,
    private readonly listener: Redis,
  ) {
    this.channel = `${publisher.options.keyPrefix}news`;
    this.script = defineScript(publisher, 'publish');
    listener.on('message', (_channel: string, text: string) => this.hear(text));
    listener.on('close', () => (this.subscribed = false));
    listener.on('ready', () => this.loop.wake());
  }

  async start(): Promise<void> {
    // Without Redis, the loop goes on trying.
    await this.stayTuned().catch(() => {});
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

  private hear(text: string): void {
    try {
      const [sender, number, topic, payload] = JSON.parse(text) as Message;
      const last = this.senders.get(sender)?.number ?? 0;
      this.senders.set(sender, { number: Math.max(number, last), unheardBeats: 0 });
      if (sender === this.id) this.unheardBeats = 0;
      if (number > last + 1) this.events.emit('gap');
      this.events.emit(topic, payload);
    } catch (error) {
      warnSparingly('A message on the news channel was not understood', error);
    }
  }

  /** One that has fallen silent may have gone with its last messages unsent. */
  private forgetSilentSenders(): void {
    const silent = [...this.senders.entries()].filter(
      ([, sender]) => ++sender.unheardBeats > MAX_UNHEARD_BEATS,
    );
    for (const [id] of silent) this.senders.delete(id);
    if (silent.length > 0) this.events.emit('gap');
  }

  private async beat(): Promise<number> {
    await this.stayTuned().catch(() => {});
    if (!this.subscribed) {
      // No hint can arrive, so listeners fall back to polling.
      this.events.emit('gap');
      return BEAT_MS;
    }
    this.forgetSilentSenders();
    if (this.unheardBeats++ < MAX_UNHEARD_BEATS) {
      await this.send('beat', null);
    } else {
      this.unheardBeats = 0;
      this.subscribed = false;
      this.listener.disconnect(true);
    }
    return BEAT_MS;
  }

  private async stayTuned(): Promise<void> {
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
