import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { CloseCode, handleProtocols, type Server } from 'graphql-ws';
import { type WebSocket, WebSocketServer } from 'ws';
import { log } from '../platform/log.js';
import { Connection } from './connection.js';
import type { SignIn } from './sign-in.js';

const MAX_FRAME_BYTES = 32_000;
/** Events never pile up, but replies to a client that asks and does not read would. */
const MAX_UNREAD_BYTES = 4_000_000;
const BEAT_MS = 1000;
const BEATS_PER_PING = 30;
const GOING_AWAY = 1001;

/** Joins WebSockets to graphql-ws, with one heartbeat timer for all of them. */
export class Sockets {
  private readonly connections = new Set<Connection>();
  private readonly heartbeat = setInterval(() => this.beat(), BEAT_MS).unref();
  private readonly upgrader = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    maxPayload: MAX_FRAME_BYTES,
    handleProtocols,
  });

  constructor(
    private readonly protocol: Server<Connection>,
    private readonly signIn: SignIn,
  ) {}

  upgrade(request: IncomingMessage, stream: Duplex, head: Buffer): void {
    this.upgrader.handleUpgrade(request, stream, head, (socket) => this.open(socket, stream));
  }

  /** Tells every client to connect again, which it will do to another node. */
  close(): void {
    clearInterval(this.heartbeat);
    this.upgrader.close();
    for (const { socket } of this.connections) socket.close(GOING_AWAY, 'The server is stopping');
  }

  terminate(): void {
    for (const { socket } of this.connections) socket.terminate();
  }

  private open(socket: WebSocket, stream: Duplex): void {
    const connection = new Connection(socket, stream, this.signIn);
    this.connections.add(connection);
    const closed = this.protocol.opened(
      {
        protocol: socket.protocol,
        send: (text) => (socket.bufferedAmount > MAX_UNREAD_BYTES ? socket.terminate() : socket.send(text)),
        close: (code, reason) => socket.close(code, reason?.slice(0, 30)),
        onMessage: (receive) =>
          socket.on('message', (data) =>
            receive(String(data)).catch((error: unknown) => {
              log.debug({ err: error }, 'A socket message failed');
              socket.close(CloseCode.BadRequest, 'Invalid message received');
            }),
          ),
      },
      connection,
    );
    // ws closes the socket itself after a bad or oversized frame.
    socket.on('error', ignore);
    socket.on('pong', () => (connection.answeredPing = true));
    socket.on('close', (code) => {
      this.connections.delete(connection);
      void closed(code, '');
    });
  }

  private beat(): void {
    for (const connection of this.connections) {
      connection.closeIfExpired();
      if (++connection.beats % BEATS_PER_PING !== 0) continue;
      if (connection.answeredPing) connection.socket.ping();
      else connection.socket.terminate();
      connection.answeredPing = false;
    }
  }
}

function ignore(): void {}
