import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';

const MAX_SHORT_FRAME = 65_535;
export const MAX_UNREAD_BYTES = 4_000_000;

/** Sends one socket's messages, and keeps a slow reader from using up memory. */
export class FrameWriter {
  /** What waits for a slow reader: the latest frame for each subscription and slot. */
  private unsent?: Map<string, string>;

  constructor(
    private readonly socket: WebSocket,
    private readonly stream: Duplex,
  ) {}

  /** Events do not accumulate, but replies would if a client kept sending requests and never read. */
  send(text: string): void {
    if (this.socket.bufferedAmount > MAX_UNREAD_BYTES) this.socket.terminate();
    else this.write(text);
  }

  sendReply(id: string, payload: string): void {
    this.send(`${framePrefix(id)}${payload}}`);
  }

  sendLatest(prefix: string, slot: string, payload: string): void {
    const frame = `${prefix}${payload}}`;
    if (!this.unsent && !this.stream.writableNeedDrain) return void this.write(frame);
    if (!this.unsent) this.stream.once('drain', () => this.flush());
    this.unsent ??= new Map();
    this.unsent.set(prefix + slot, frame);
  }

  /** Once a subscription is over, its id may be used for another. */
  forget(id: string): void {
    for (const key of this.unsent?.keys() ?? [])
      if (key.startsWith(framePrefix(id))) this.unsent?.delete(key);
  }

  private flush(): void {
    const frames = this.unsent?.values() ?? [];
    this.unsent = undefined;
    for (const frame of frames) this.write(frame);
  }

  /** One write for the usual short frame, where ws would make a buffer for its header, and then two. */
  private write(text: string): void {
    const { length } = text;
    if (this.socket.readyState !== this.socket.OPEN) return;
    if (length > MAX_SHORT_FRAME || Buffer.byteLength(text) !== length) return void this.socket.send(text);
    const size =
      length < 126 ? String.fromCharCode(length) : String.fromCharCode(126, length >> 8, length & 255);
    this.stream.write(`\x81${size}${text}`, 'latin1');
  }
}

export const framePrefix = (id: string): string => `{"id":${JSON.stringify(id)},"type":"next","payload":`;
