import { setTimeout as sleep } from 'node:timers/promises';
import type { HttpReply } from '../src/client/api.js';
import { Tally } from '../src/crowd/tally.js';
import { orderIdIn, RawLine } from './raw-http.js';

const TICK_MS = 5;

export interface Window {
  /** Timed from when each was due, so that a delay in the generator counts against the server. */
  orders: Tally;
  shed: Tally;
  refused: number;
  sent: number;
}

const newWindow = (): Window => ({ orders: new Tally(), shed: new Tally(), refused: 0, sent: 0 });

/** Sends requests on a schedule, whether or not earlier ones have been answered. With no connection idle, it pipelines on a busy one. */
export class OpenLoop {
  window = newWindow();
  readonly orderIds: string[] = [];
  private readonly lines: RawLine[] = [];
  private readonly idle: RawLine[] = [];
  private pipelined = 0;

  constructor(private readonly nextRequest: () => string) {}

  async connect(url: string, connections: number, addressOf: (line: number) => string): Promise<void> {
    while (this.lines.length < connections)
      this.lines.push(await RawLine.open(url, addressOf(this.lines.length)));
    this.idle.push(...this.lines);
  }

  /** Offers `perSecond` for `seconds`, and returns what was answered meanwhile. */
  async offer(perSecond: number, seconds: number): Promise<Window> {
    this.window = newWindow();
    const startMs = performance.now();
    for (let elapsedMs = 0; elapsedMs < seconds * 1000; elapsedMs = performance.now() - startMs) {
      for (; this.window.sent < (elapsedMs * perSecond) / 1000; this.window.sent++) {
        const line = this.idle.pop() ?? (this.lines[this.pipelined++ % this.lines.length] as RawLine);
        const dueAtMs = startMs + (1000 * this.window.sent) / perSecond;
        line.send(this.nextRequest(), (reply) => this.hear(line, dueAtMs, reply));
      }
      await sleep(TICK_MS);
    }
    return this.window;
  }

  async close(): Promise<void> {
    while (this.lines.some((line) => line.isBusy)) await sleep(TICK_MS);
    for (const line of this.lines) line.close();
  }

  private hear(line: RawLine, dueAtMs: number, { status, text }: HttpReply): void {
    const orderId = status === 200 ? orderIdIn(text) : undefined;
    if (orderId) {
      this.orderIds.push(orderId);
      this.window.orders.record(dueAtMs, performance.now());
    } else if (status === 503) this.window.shed.record(dueAtMs, performance.now());
    else this.window.refused++;
    if (!line.isBusy) this.idle.push(line);
  }
}
