import type { IncomingMessage } from 'node:http';
import type { Server } from 'node:net';

/**
 * Serves a request that offers an upgrade to another protocol, such as h2c, as an ordinary request. node:http has
 * already detached the socket, so this passes the socket back to it, with the request minus its Upgrade header.
 */
export function declineUpgrade(server: Server, request: IncomingMessage, rest: Buffer): void {
  const { method, url, httpVersion, rawHeaders, socket } = request;
  let head = `${method} ${url} HTTP/${httpVersion}\r\n`;
  for (let i = 0; i < rawHeaders.length; i += 2)
    if (rawHeaders[i]?.toLowerCase() !== 'upgrade') head += `${rawHeaders[i]}:${rawHeaders[i + 1]}\r\n`;
  socket.unshift(Buffer.concat([Buffer.from(`${head}\r\n`, 'latin1'), rest]));
  server.emit('connection', socket);
}
