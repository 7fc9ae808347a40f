import { Socket } from 'node:net';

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

  /** Closes those that are open now and receive nothing in the next `ms`. */
  closeIfSilentFor(ms: number): void {
    const before = Array.from(this.sockets, (socket) => ({ socket, bytes: socket.bytesRead }));
    setTimeout(() => {
      for (const { socket, bytes } of before) if (socket.bytesRead === bytes) close(socket);
    }, ms).unref();
  }
}

function close(socket: Socket): void {
  socket.destroy(new Error('Connection terminated, since its server is gone or has been replaced.'));
}
