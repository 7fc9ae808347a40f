import { randomBytes } from 'node:crypto';
import type { Socket } from 'node:net';
import { dial, type Route } from './raw-connection.js';

const [TEXT, PING, PONG] = [1, 9, 10];
const MASK = randomBytes(4);
const UPGRADE = `GET /graphql HTTP/1.1\r\nhost: load\r\nconnection: upgrade\r\nupgrade: websocket\r\nsec-websocket-version: 13\r\nsec-websocket-key: ${randomBytes(16).toString('base64')}\r\nsec-websocket-protocol: graphql-transport-ws\r\n\r\n`;
const ID = /"id":"(\d+)"/;

/** A masked frame, as clients must send. */
function frameOf(opcode: number, text: string): Buffer {
  const start = text.length < 126 ? 6 : 8;
  const frame = Buffer.allocUnsafe(start + text.length);
  frame[0] = 0x80 | opcode;
  frame[1] = 0x80 | Math.min(text.length, 126);
  if (text.length >= 126) frame.writeUInt16BE(text.length, 2);
  frame.set(MASK, start - 4);
  for (let i = 0; i < text.length; i++) frame[start + i] = text.charCodeAt(i) ^ (MASK[i & 3] as number);
  return frame;
}

interface Waiter {
  resolve(message: string): void;
  reject(error: Error): void;
}

/**
 * A graphql-ws client that writes its own frames, for the same reason as `RawPool`. It handles only whole messages of
 * under 64 kB, and sends only ASCII.
 */
export class RawSocket {
  private socket!: Socket;
  private unread = '';
  private isUpgraded = false;
  private lastId = 0;
  /** By operation id. Id 0 is for the steps of connecting. */
  private readonly waiters = new Map<number, Waiter>();

  /** Resolves when the server has accepted the JWT. */
  static async open(route: Route, jwt: string): Promise<RawSocket> {
    const client = new RawSocket();
    client.socket = await dial(route, (text) => client.read(text));
    client.socket.on('close', () => {
      for (const { reject } of client.waiters.values()) reject(new Error('A WebSocket was closed.'));
    });
    client.socket.write(UPGRADE);
    await client.next(0);
    client.send(JSON.stringify({ type: 'connection_init', payload: { authorization: `Bearer ${jwt}` } }));
    await client.next(0);
    return client;
  }

  /** Starts an operation, given as the JSON of its query and variables. Returns its id. */
  start(body: string): number {
    this.send(`{"id":"${++this.lastId}","type":"subscribe","payload":${body}}`);
    return this.lastId;
  }

  /** The operation's next result or error, as the whole message. One that nobody is waiting for is dropped. */
  next(id: number): Promise<string> {
    if (this.socket.destroyed) return Promise.reject(new Error('An idle WebSocket was closed.'));
    return new Promise((resolve, reject) => this.waiters.set(id, { resolve, reject }));
  }

  close(): void {
    this.socket.destroy();
  }

  private send(message: string): void {
    this.socket.write(frameOf(TEXT, message));
  }

  private deliver(id: number, message: string): void {
    this.waiters.get(id)?.resolve(message);
    this.waiters.delete(id);
  }

  private read(text: string): void {
    this.unread += text;
    if (this.isUpgraded) this.readFrames();
    else if (this.unread.includes('\r\n\r\n')) this.readUpgrade();
  }

  private readUpgrade(): void {
    this.isUpgraded = this.unread.startsWith('HTTP/1.1 101');
    this.unread = '';
    if (this.isUpgraded) this.deliver(0, '');
    else this.close();
  }

  private readFrames(): void {
    while (this.unread.length >= 2) {
      const { unread } = this;
      const [opcode, size] = [unread.charCodeAt(0) & 15, unread.charCodeAt(1)];
      const start = size < 126 ? 2 : 4;
      const end = start + (size < 126 ? size : (unread.charCodeAt(2) << 8) | unread.charCodeAt(3));
      if (unread.length < end) return;
      const payload = unread.slice(start, end);
      this.unread = unread.slice(end);
      if (opcode === TEXT) this.deliver(Number(ID.exec(payload)?.[1] ?? 0), payload);
      else if (opcode === PING) this.socket.write(frameOf(PONG, payload));
      else this.close();
    }
  }
}
