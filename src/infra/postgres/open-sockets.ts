import { Socket } from 'node:net';
import { setImmediate as nextTick, setTimeout as sleep } from 'node:timers/promises';

/** The TCP sockets of some Postgres connections. Closing one fails its statement at once, even if the server is silent. */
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

  /** Watches each open socket until it receives data, and closes it if it neither sends nor receives for `ms`. */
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
