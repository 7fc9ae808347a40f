import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Tally } from '../src/crowd/tally.js';

const TICK_MS = 5;
const HEAD = /HTTP\/1\.1 (\d{3})[\s\S]*?content-length: (\d+)[\s\S]*?\r\n\r\n/y;

export interface Window {
  /** Timed from when each was due, so that a delay in the generator counts against the server. */
  orders: Tally;
  shed: number;
  refused: number;
  sent: number;
}

const newWindow = (): Window => ({ orders: new Tally(), shed: 0, refused: 0, sent: 0 });

interface Line {
  socket: Socket;
  dueAtMs: number[];
}

/**
 * Sends requests on a schedule, whether or not earlier ones have been answered. It writes raw HTTP, since
 * a client library could not keep up on a shared machine. With no connection idle, it pipelines on a busy one.
 */
export class OpenLoop {
  window = newWindow();
  readonly orderIds: string[] = [];
  private readonly lines: Line[] = [];
  private readonly idle: Line[] = [];
  private sent = 0;

  constructor(private readonly requestAt: (index: number) => Buffer) {}

  async connect(url: string, connections: number): Promise<void> {
    const { hostname: host, port } = new URL(url);
    while (this.lines.length < connections) {
      const line: Line = { socket: connect({ host, port: Number(port), noDelay: true }), dueAtMs: [] };
      await once(line.socket, 'connect');
      let unread = '';
      line.socket.on('data', (chunk) => {
        unread = this.read(line, unread + chunk.toString('latin1'));
      });
      this.lines.push(line);
      this.idle.push(line);
    }
  }

  /** Offers `perSecond` for `seconds`, and returns what was answered meanwhile. */
  async offer(perSecond: number, seconds: number): Promise<Window> {
    this.window = newWindow();
    const startMs = performance.now();
    for (let elapsedMs = 0; elapsedMs < seconds * 1000; elapsedMs = performance.now() - startMs) {
      for (; this.window.sent < (elapsedMs * perSecond) / 1000; this.window.sent++) {
        const line = this.idle.pop() ?? (this.lines[this.sent % this.lines.length] as Line);
        line.dueAtMs.push(startMs + (1000 * this.window.sent) / perSecond);
        line.socket.write(this.requestAt(this.sent++));
      }
      await sleep(TICK_MS);
    }
    return this.window;
  }

  async close(): Promise<void> {
    while (this.lines.some(({ socket, dueAtMs }) => dueAtMs.length > 0 && !socket.destroyed))
      await sleep(TICK_MS);
    for (const { socket } of this.lines) socket.destroy();
  }

  private read(line: Line, text: string): string {
    let end = 0;
    for (HEAD.lastIndex = 0; ; HEAD.lastIndex = end) {
      const [, status, length] = HEAD.exec(text) ?? [];
      if (!status || HEAD.lastIndex + Number(length) > text.length) break;
      end = HEAD.lastIndex + Number(length);
      const dueAtMs = line.dueAtMs.shift() as number;
      const orderId =
        status === '200' ? /"Order","id":"([^"]+)/.exec(text.slice(HEAD.lastIndex, end))?.[1] : undefined;
      if (orderId) {
        this.orderIds.push(orderId);
        this.window.orders.record(dueAtMs, performance.now());
      } else if (status === '503') this.window.shed++;
      else this.window.refused++;
      if (line.dueAtMs.length === 0) this.idle.push(line);
    }
    return text.slice(end);
  }
}
