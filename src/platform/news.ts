import { EventEmitter } from 'node:events';
import { Loop } from './loop.js';
import type { Redis } from './redis.js';

const PING_MS = 2000;

/**
 * Hints between processes, over Redis pub/sub. A hint says what to read again and is never the only
 * record of anything: messages are lost while a connection is down, so `onGap` follows each return.
 */
export class News<Topics extends object> {
  private readonly events = new EventEmitter();
  private readonly channel: string;
  private subscribed = false;
  private owesGap = false;
  private readonly loop = new Loop('Listening for news', () => this.stayTuned());

  constructor(
    private readonly publisher: Redis,
    private readonly listener: Redis,
  ) {
    this.channel = `${publisher.options.keyPrefix}news`;
    listener.on('message', (_channel: string, message: string) => {
      const [topic, payload] = JSON.parse(message) as [string, unknown];
      this.events.emit(topic, payload);
    });
    listener.on('close', () => (this.subscribed = false));
    listener.on('ready', () => this.loop.wake());
  }

  async start(): Promise<void> {
    await this.stayTuned();
    this.loop.wake();
  }

  on<Topic extends keyof Topics & string>(topic: Topic, handler: (payload: Topics[Topic]) => void): void {
    this.events.on(topic, handler);
  }

  onGap(handler: () => void): void {
    this.events.on('gap', handler);
  }

  /** Never fails: if Redis is away, every process is told of a gap once it is back. */
  async publish<Topic extends keyof Topics & string>(topic: Topic, payload: Topics[Topic]): Promise<void> {
    await this.send(topic, payload).catch(() => (this.owesGap = true));
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  private async stayTuned(): Promise<number> {
    if (this.subscribed) {
      // A connection that only listens would never notice that it had gone silent.
      await this.listener.ping();
    } else {
      await this.listener.subscribe(this.channel);
      this.subscribed = true;
      this.events.emit('gap');
    }
    if (this.owesGap) {
      await this.send('gap', null);
      this.owesGap = false;
    }
    return PING_MS;
  }

  private send(topic: string, payload: unknown): Promise<number> {
    return this.publisher.publish(this.channel, JSON.stringify([topic, payload]));
  }
}
