import { type IncomingMessage, STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import { setImmediate as nextTick } from 'node:timers/promises';
import { CloseCode, handleProtocols, type Server } from 'graphql-ws';
import { type WebSocket, WebSocketServer } from 'ws';
import type { Refusal } from '../../api/refusal.js';
import { Batcher } from '../../infra/batcher.js';
import { log } from '../../infra/telemetry/log.js';
import { retryAfterOf, statusOf } from '../http/http-io.js';
import { requestIdOf } from '../http/request-id.js';
import { tooBusy } from '../overload/meter.js';
import { Connection, type Peer, type SocketParts } from './connection.js';
import { MAX_UNREAD_BYTES } from './frame-writer.js';

const MAX_FRAME_BYTES = 32_000;
const MAX_WAITING_MESSAGES = 1000;
const BEAT_MS = 1000;
const BEATS_PER_PING = 30;
const GOING_AWAY = 1001;

/** A queue of tasks that lets the event loop read the stores' replies after each few of them. */
const fewInEachTick = (limits: { maxBatch: number; maxQueue: number }): Batcher<() => void, undefined> =>
  new Batcher({
    ...limits,
    async run(tasks) {
      for (const task of tasks) task();
      await nextTick();
      return [];
    },
  });

/** Connects WebSockets to graphql-ws, with one heartbeat timer for all of them. */
export class Sockets {
  private readonly connections = new Set<Connection>();
  private readonly heartbeat = setInterval(() => this.beat(), BEAT_MS).unref();
  private readonly webSocketServer = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    maxPayload: MAX_FRAME_BYTES,
    handleProtocols,
  });

  /** A crowd that reconnects at once must not delay purchases. */
  private readonly handshakes = fewInEachTick({ maxBatch: 50, maxQueue: 10_000 });
  /** The first purchases of a rush must commit before the last are looked at, so that those can be refused from memory. */
  private readonly messages = fewInEachTick({ maxBatch: 100, maxQueue: 100_000 });

  constructor(
    private readonly protocol: Server<Connection>,
    private readonly parts: SocketParts,
  ) {}

  upgrade(request: IncomingMessage, stream: Duplex, head: Buffer): void {
    const { origins, addresses, entrance, quota, callers, shedder } = this.parts;
    stream.on('error', ignore);
    if (!origins.allows(request.headers.origin)) return void refuse(stream, 403);
    const address = addresses.of(request);
    const turnAway = (refusal: Refusal): void => {
      entrance.turnedAway++;
      refuse(stream, statusOf(refusal), `retry-after: ${retryAfterOf(refusal)}\r\n`);
    };
    const payingAddress = callers.addressOf(request);
    const waste = shedder.routineMeter(callers.budgets.callerAt(payingAddress, 'wasted sockets'));
    const refusal = waste.check();
    if (refusal) return void turnAway(refusal);
    // The caller is identified only at connection_init, so the entrance's percentage is checked then.
    if (!entrance.hasRoomFor('buyer') || !quota.take(address.subscriberPrefix))
      return void turnAway(tooBusy());
    // Uses `bind`, because a closure would keep the whole request in memory for as long as the socket is open.
    stream.on('close', quota.giveBack.bind(quota, address.subscriberPrefix));
    const peer: Peer = { address, payingAddress, requestId: requestIdOf(request), waste };
    this.handshakes
      .add(() =>
        this.webSocketServer.handleUpgrade(request, stream, head, (socket) =>
          this.open(socket, stream, peer),
        ),
      )
      .catch(() => turnAway(tooBusy()));
  }

  /** Tells every client to connect again, which it will do to another node. */
  close(): void {
    clearInterval(this.heartbeat);
    this.webSocketServer.close();
    for (const connection of this.connections) connection.close(GOING_AWAY, 'The server is stopping');
  }

  terminate(): void {
    for (const { socket } of this.connections) socket.terminate();
  }

  private open(socket: WebSocket, stream: Duplex, peer: Peer): void {
    const connection = new Connection(socket, stream, this.parts, peer);
    this.connections.add(connection);
    const closed = this.protocol.opened(
      {
        protocol: socket.protocol,
        send: (text) => connection.output.send(text),
        close: (code, reason) => socket.close(code, reason?.slice(0, 30)),
        onMessage: (receive) =>
          socket.on('message', (data: Buffer) => {
            if (!connection.receive(data)) return;
            const waiting = connection.inbox.push(data);
            if (waiting === 1) this.deliverNext(connection, receive);
            else if (waiting > MAX_WAITING_MESSAGES) connection.turnAway('Too many messages');
          }),
      },
      connection,
    );
    // ws closes the socket itself after a bad or oversized frame.
    socket.on('error', ignore);
    socket.on(
      'ping',
      (data) => connection.receive(data) && socket.bufferedAmount > MAX_UNREAD_BYTES && socket.terminate(),
    );
    socket.on('pong', (data) => (connection.answeredPing = connection.receive(data)));
    socket.on('close', (code) => {
      this.connections.delete(connection);
      connection.release();
      void closed(code, '');
    });
  }

  /** Sockets take turns, with one message each, so a socket that floods does not delay the others. */
  private deliverNext(connection: Connection, receive: (text: string) => Promise<void>): void {
    const deliver = (): void => {
      const data = connection.inbox.shift() as Buffer;
      if (!connection.isOpen) return;
      connection.lastMessageBytes = data.length;
      receive(data.toString()).catch((error: unknown) => {
        log.debug({ err: error }, 'A socket message failed');
        connection.close(CloseCode.BadRequest, 'Invalid message received');
      });
      if (connection.inbox.length > 0) this.deliverNext(connection, receive);
    };
    this.messages.add(deliver).catch(() => connection.turnAway('Too busy'));
  }

  private beat(): void {
    for (const connection of this.connections) {
      connection.closeIfExpired();
      if (++connection.beats % BEATS_PER_PING !== 0) continue;
      void connection.verifyAgain();
      if (connection.answeredPing) connection.socket.ping();
      else connection.socket.terminate();
      connection.answeredPing = false;
    }
  }
}

function refuse(stream: Duplex, status: number, headers = ''): void {
  stream.end(
    `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${headers}connection: close\r\ncontent-length: 0\r\n\r\n`,
    () => stream.destroy(),
  );
}

function ignore(): void {}
