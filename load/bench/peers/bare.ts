// The machine's limit: node:http sending fixed bytes, and ws sending one fixed frame to all.

import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { WebSocketServer } from 'ws';

/** About as long as the reply to the sale query, and enough like the others for the benchmark's set-up. */
const REPLY = Buffer.from(
  JSON.stringify({
    data: {
      sale: { id: '', title: 'x'.repeat(480), items: [{ remaining: 1 }] },
      product: {},
      audit: { problems: [] },
    },
  }),
);
const frameOf = (state: string, token: string | null): string =>
  JSON.stringify({
    id: '1',
    type: 'next',
    payload: { data: { access: { state, token, position: null, unitsLeft: null } } },
  });

function broadcast(): void {
  const frame = Buffer.from(frameOf('GRANTED', 'x'.repeat(31)));
  for (const socket of sockets.clients) socket.send(frame, { binary: false });
}

const server = createServer((request, response) => {
  let body = '';
  request.on('data', (chunk) => (body += chunk));
  request.on('end', () => {
    if (body.includes('updateSale'))
      setTimeout(broadcast, Date.parse(JSON.parse(body).variables.input.startsAt) - Date.now());
    response
      .writeHead(200, ['content-type', 'application/json', 'content-length', String(REPLY.length)])
      .end(REPLY);
  });
});
const sockets = new WebSocketServer({ server }).on('connection', (socket) =>
  socket.on('message', (data) =>
    socket.send(
      String(data).includes('connection_init')
        ? '{"type":"connection_ack"}'
        : frameOf('WAITING_FOR_START', null),
    ),
  ),
);
await once(server.listen({ host: '127.0.0.1', port: 0, backlog: 65_535 }), 'listening');
console.log(`listening on http://127.0.0.1:${(server.address() as AddressInfo).port}/graphql`);
