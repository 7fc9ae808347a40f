// A process that relays TCP to each `host:port` among its arguments, and holds back every reply. It tells its parent
// the ports that it listens on. Timers count in whole milliseconds, so it sleeps in short steps instead.

import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** A reply that arrives during a step is noticed only after it. */
const STEP_MS = 0.25;

const [delayMs, hosts] = [Number(process.argv[2]), process.argv.slice(3)];
const neverNotified = new Int32Array(new SharedArrayBuffer(4));
/** Oldest first. Null stands for the end of the connection. */
const held: { dueAtMs: number; client: Socket; chunk: Buffer | null }[] = [];

function passDueReplies(): void {
  for (let next = held[0]; next; next = held[0]) {
    const waitMs = next.dueAtMs - performance.now();
    if (waitMs > 0) {
      Atomics.wait(neverNotified, 0, 0, Math.min(waitMs, STEP_MS));
      if (waitMs > STEP_MS) return void setImmediate(passDueReplies);
    }
    held.shift();
    if (next.chunk) next.client.write(next.chunk);
    else next.client.destroy();
    if (waitMs > 0 && held.length > 0) return void setImmediate(passDueReplies);
  }
}

function hold(client: Socket, chunk: Buffer | null): void {
  if (held.push({ dueAtMs: performance.now() + delayMs, client, chunk }) === 1) setImmediate(passDueReplies);
}

async function relayTo(host: string): Promise<number> {
  const { hostname, port } = new URL(`tcp://${host}`);
  const server = createServer({ noDelay: true }, (client) => {
    const store = connect({ host: hostname, port: Number(port), noDelay: true });
    client.on('data', (chunk) => store.write(chunk)).on('close', () => store.destroy());
    store.on('data', (chunk) => hold(client, chunk)).on('close', () => hold(client, null));
    for (const socket of [client, store]) socket.on('error', () => {});
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

process.on('disconnect', () => process.exit());
process.send?.(await Promise.all(hosts.map(relayTo)));
