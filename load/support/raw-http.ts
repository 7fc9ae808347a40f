import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import type { HttpReply } from '../../src/client/api.js';

const HEAD = /HTTP\/1\.1 (\d{3})[\s\S]*?content-length: (\d+)[\s\S]*?\r\n\r\n/iy;
const READ_BUFFER = Buffer.alloc(65_536);

/** A POST of JSON that is plain ASCII, as it goes on the wire. */
export const rawPost = (body: string, bearer?: string, from?: string): string =>
  `POST /graphql HTTP/1.1\r\nhost: load\r\naccept: application/json\r\ncontent-type: application/json\r\n${bearer ? `authorization: Bearer ${bearer}\r\n` : ''}${from ? `x-forwarded-for: ${from}\r\n` : ''}content-length: ${body.length}\r\n\r\n${body}`;

export const orderIdIn = (reply: string): string | undefined => /"Order","id":"([^"]+)/.exec(reply)?.[1];

/** A connection that speaks raw HTTP, since a client library would take more of a shared machine than the server does. */
class RawLine {
  private readonly listeners: ((reply: HttpReply) => void)[] = [];
  private unread = '';

  private constructor(private readonly socket: Socket) {}

  static async open(url: string): Promise<RawLine> {
    const { hostname: host, port } = new URL(url);
    const onread = {
      buffer: READ_BUFFER,
      callback: (bytes: number): boolean => line.read(READ_BUFFER.toString('latin1', 0, bytes)),
    };
    const line: RawLine = new RawLine(connect({ host, port: Number(port), noDelay: true, onread }));
    await once(line.socket, 'connect');
    return line;
  }

  send(request: string, onReply: (reply: HttpReply) => void): void {
    this.listeners.push(onReply);
    this.socket.write(request, 'latin1');
  }

  close(): void {
    this.socket.destroy();
  }

  private read(more: string): true {
    const text = this.unread + more;
    let end = 0;
    while (end < text.length) {
      HEAD.lastIndex = end;
      const [, status, length] = HEAD.exec(text) ?? [];
      const start = HEAD.lastIndex;
      if (!status || start + Number(length) > text.length) break;
      end = start + Number(length);
      this.listeners.shift()?.({ status: Number(status), text: text.slice(start, end) });
    }
    this.unread = text.slice(end);
    return true;
  }
}

/** Some connections, each with one request at a time. Others wait their turn. */
export class RawPool {
  private readonly idle: RawLine[];
  private readonly waiting: [request: string, resolve: (reply: HttpReply) => void][] = [];
  private nextWaiting = 0;

  private constructor(private readonly lines: RawLine[]) {
    this.idle = [...lines];
  }

  static async open(url: string, size: number): Promise<RawPool> {
    return new RawPool(await Promise.all(Array.from({ length: size }, () => RawLine.open(url))));
  }

  get size(): number {
    return this.lines.length;
  }

  post(request: string): Promise<HttpReply> {
    return new Promise((resolve) => {
      const line = this.idle.pop();
      if (line) this.send(line, request, resolve);
      else this.waiting.push([request, resolve]);
    });
  }

  close(): void {
    for (const line of this.lines) line.close();
  }

  private send(line: RawLine, request: string, resolve: (reply: HttpReply) => void): void {
    line.send(request, (reply) => {
      resolve(reply);
      const next = this.waiting[this.nextWaiting];
      if (!next) return void this.idle.push(line);
      this.nextWaiting++;
      this.send(line, ...next);
    });
  }
}
