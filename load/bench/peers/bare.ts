// The limit of the machine and the load generator: node:http sending fixed bytes.

import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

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

const server = createServer((request, response) => {
  request.resume().on('end', () => {
    response
      .writeHead(200, ['content-type', 'application/json', 'content-length', String(REPLY.length)])
      .end(REPLY);
  });
});
await once(server.listen({ host: '127.0.0.1', port: 0, backlog: 65_535 }), 'listening');
console.log(`listening on http://127.0.0.1:${(server.address() as AddressInfo).port}/graphql`);
