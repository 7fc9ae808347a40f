import { Socket } from 'node:net';
import { setImmediate as nextTick, setTimeout as sleep } from 'node:timers/promises';

/** The sockets under some Postgres connections. Closing one fails its statement at once, whatever the server does. */
export class OpenSockets {
  private readonly sockets = new Set<Socket>();

  readonly create = (): Socket => {
    const socket = new Socket().once('close', () => this.sockets.delete(socket));
    this.sockets.add(socket);
    return socket;
  };

  closeAll(): void {
    for (const socket of this.sockets) close(socket);
  }

  /** Watches those that are open now until they receive something. Closes each that does nothing at all for `ms`. */
  closeIfSilentFor(ms: number): void {
    for (const socket of this.sockets) void closeIfSilent(socket, ms);
  }
}

async function closeIfSilent(socket: Socket, ms: number): Promise<void> {
  const { bytesRead } = socket;
  for (let bytesWritten = -1; bytesWritten !== socket.bytesWritten; ) {
    bytesWritten = socket.bytesWritten;
    await sleep(ms, undefined, { ref: false });
    // If this process was the one that stalled, a reply is waiting to be read.
    await nextTick();
    if (socket.destroyed || socket.bytesRead !== bytesRead) return;
  }
  close(socket);
}

function close(socket: Socket): void {
  socket.destroy(new Error('Connection terminated, since its server is gone or has been replaced.'));
}
