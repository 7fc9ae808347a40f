import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { onTestFinished } from 'vitest';

/** A shop's server, which verifies each webhook with the specification's own library. */
export async function listen(respond = (response) => response.end(), host = '127.0.0.1') {
  const receiver = { received: [], respond, types: () => receiver.received.map(({ type }) => type) };
  const server = createServer(async (request, response) => {
    const payload = new Webhook(receiver.secret).verify(await text(request), request.headers);
    receiver.received.push({ ...payload, id: request.headers['webhook-id'], atMs: Date.now() });
    receiver.respond(response);
  }).listen(0, host);
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(receiver, { url: `http://${host}:${server.address().port}/hooks` });
}
