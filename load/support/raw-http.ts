import type { Socket } from 'node:net';
import type { HttpReply } from '../../src/client/api.js';
import { dial, type Route } from './raw-connection.js';

const HEAD = /^HTTP\/1\.1 (\d{3})[\s\S]*?content-length: (\d+)[\s\S]*?\r\n\r\n/i;

/** A POST of JSON that is plain ASCII, as it goes on the wire. */
export const rawPost = (body: string, bearer?: string, from?: string): string =>
  `POST /graphql HTTP/1.1\r\nhost: load\r\naccept: application/json\r\ncontent-type: application/json\r\n${bearer ? `authorization: Bearer ${bearer}\r\n` : ''}${from ? `x-forwarded-for: ${from}\r\n` : ''}content-length: ${body.length}\r\n\r\n${body}`;

export const orderIdIn = (reply: string): string | undefined => /"Order","id":"([^"]+)/.exec(reply)?.[1];

interface Call {
  request: string;
  resolve(reply: HttpReply): void;
  reject(error: Error): void;
}

interface Connection {
  socket: Socket;
  call?: Call;
}

/**
 * Connections that speak raw HTTP/1.1, since a client library would take more of a shared machine than the server does.
 * Each has one request in flight. Other requests wait in a queue.
 */
export class RawPool {
  private readonly connections: Connection[] = [];
  private readonly idle: Connection[] = [];
  private readonly waiting: Call[] = [];

  static async open(route: Route, size: number): Promise<RawPool> {
    const pool = new RawPool();
    await Promise.all(Array.from({ length: size }, () => pool.connect(route)));
    return pool;
  }

  post(request: string): Promise<HttpReply> {
    return new Promise((resolve, reject) => {
      // The connections take turns, because nginx closes one after 1,000 requests.
      const connection = this.idle.shift();
      if (connection) this.send(connection, { request, resolve, reject });
      else this.waiting.push({ request, resolve, reject });
    });
  }

  close(): void {
    for (const { socket } of this.connections) socket.destroy();
  }

  private async connect(route: Route): Promise<void> {
    let unread = '';
    const socket = await dial(route, (text) => {
      unread += text;
      const [head, status, length] = HEAD.exec(unread) ?? [];
      if (!head || unread.length < head.length + Number(length)) return;
      connection.call?.resolve({ status: Number(status), text: unread.slice(head.length) });
      unread = '';
      this.release(connection);
    });
    const connection: Connection = { socket };
    socket.on('close', () => connection.call?.reject(new Error('An HTTP connection was closed.')));
    this.connections.push(connection);
    this.release(connection);
  }

  private send(connection: Connection, call: Call): void {
    connection.call = call;
    if (connection.socket.destroyed) call.reject(new Error('An idle HTTP connection was closed.'));
    else connection.socket.write(call.request, 'latin1');
  }

  private release(connection: Connection): void {
    const next = this.waiting.shift();
    if (next) this.send(connection, next);
    else this.idle.push(connection);
  }
}
