import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { connect as connectTls, type SecureContext } from 'node:tls';

const READ_BUFFER = Buffer.alloc(65_536);

/** Where to connect, and from which address. With a `secureContext`, the connection uses TLS. */
export interface Route {
  url: string;
  localAddress?: string;
  secureContext?: SecureContext;
}

/** Resuming a session makes it quicker to open thousands of connections. */
const sessions = new WeakMap<SecureContext, Buffer>();

/** Opens a connection that bypasses streams. `onText` gets what arrives, with one character for each byte. */
export async function dial(
  { url, localAddress, secureContext }: Route,
  onText: (text: string) => void,
): Promise<Socket> {
  const { hostname: host, port } = new URL(url);
  const callback = (bytes: number): true => {
    onText(READ_BUFFER.toString('latin1', 0, bytes));
    return true;
  };
  const options = { host, port: Number(port), localAddress, onread: { buffer: READ_BUFFER, callback } };
  const socket = secureContext
    ? connectTls({ ...options, secureContext, session: sessions.get(secureContext) })
    : connect(options);
  if (secureContext && !sessions.has(secureContext))
    socket.once('session', (session) => sessions.set(secureContext, session));
  // An error is followed by `close`, which callers listen for.
  socket.setNoDelay().on('error', () => {});
  await once(socket, secureContext ? 'secureConnect' : 'connect');
  return socket;
}
