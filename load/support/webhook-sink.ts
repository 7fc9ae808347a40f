import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Driver } from './driver.js';
import type { Stage } from './scenario.js';

/** Resolves when `count` different webhooks have arrived. */
export async function listenForWebhooks(
  driver: Driver,
  { onStop }: Stage,
  count: number,
): Promise<{ allArrived: Promise<unknown> }> {
  const ids = new Set<unknown>();
  const server = createServer((request, response) => {
    response.end();
    if (ids.add(request.headers['webhook-id']).size === count) server.emit('allArrived');
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onStop(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  await driver.call(
    'mutation ($url: String!) { addWebhookEndpoint(url: $url, events: [ORDER_FULFILLED]) { id } }',
    { url },
  );
  return { allArrived: once(server, 'allArrived') };
}
