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
class RawConnection {
  private readonly listeners: ((reply: HttpReply) => void)[] = [];
  private unread = '';

  private constructor(private readonly socket: Socket) {}

  static async open(url: string): Promise<RawConnection> {
    const { hostname: host, port } = new URL(url);
    const onread = {
      buffer: READ_BUFFER,
      callback: (bytes: number): boolean => connection.read(READ_BUFFER.toString('latin1', 0, bytes)),
    };
    const connection: RawConnection = new RawConnection(
      connect({ host, port: Number(port), noDelay: true, onread }),
    );
    await once(connection.socket, 'connect');
    return connection;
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

/** A pool of connections, each with one request in flight. Other requests wait in a queue. */
export class RawPool {
  private readonly idle: RawConnection[];
  private readonly waiting: [request: string, resolve: (reply: HttpReply) => void][] = [];
  private nextWaiting = 0;

  private constructor(private readonly connections: RawConnection[]) {
    this.idle = [...connections];
  }

  static async open(url: string, size: number): Promise<RawPool> {
    return new RawPool(await Promise.all(Array.from({ length: size }, () => RawConnection.open(url))));
  }

  get size(): number {
    return this.connections.length;
  }

  post(request: string): Promise<HttpReply> {
    return new Promise((resolve) => {
      const connection = this.idle.pop();
      if (connection) this.send(connection, request, resolve);
      else this.waiting.push([request, resolve]);
    });
  }

  close(): void {
    for (const connection of this.connections) connection.close();
  }

  private send(connection: RawConnection, request: string, resolve: (reply: HttpReply) => void): void {
    connection.send(request, (reply) => {
      resolve(reply);
      const next = this.waiting[this.nextWaiting];
      if (!next) return void this.idle.push(connection);
      this.nextWaiting++;
      this.send(connection, ...next);
    });
  }
}
