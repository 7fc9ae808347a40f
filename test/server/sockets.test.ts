import { once } from 'node:events';
import { describe, expect, it } from 'vitest';
import { WebSocket } from 'ws';
import { inMs, useShop } from '../support/shop.ts';

const shop = useShop();

const titleOf = (sale) => `subscription { saleUpdates(saleId: "${sale.id}") { sale { title } } }`;

async function rawSocket(node) {
  const socket = new WebSocket(node.url.replace('http', 'ws'), 'graphql-transport-ws');
  await once(socket, 'open');
  socket.send(JSON.stringify({ type: 'connection_init' }));
  await once(socket, 'message');
  return socket;
}

describe('the socket', () => {
  it('refuses a bad operation without harming the others on it', async () => {
    const sale = await shop.createSale();
    const socket = shop.node.connect();
    const good = socket.watch(titleOf(sale));
    for (const [query, variables, code] of [
      ['subscription {', {}, 'GRAPHQL_PARSE_FAILED'],
      [
        `subscription { saleUpdates(saleId: "1") { ${Array.from({ length: 101 }, (_, n) => `t${n}: serverTime`).join(' ')} } }`,
        {},
        'GRAPHQL_VALIDATION_FAILED',
      ],
      ['subscription { nope }', {}, 'GRAPHQL_VALIDATION_FAILED'],
      ['subscription ($id: ID!) { saleUpdates(saleId: $id) { serverTime } }', {}, 'BAD_USER_INPUT'],
      ['subscription ($id: ID!) { saleUpdates(saleId: $id) { serverTime } }', { id: '\0' }, 'BAD_USER_INPUT'],
    ]) {
      const feed = socket.watch(query, variables);
      await expect.poll(() => feed.errors).toMatchObject([{ extensions: { code } }]);
    }
    await shop.updateSale(sale, { title: 'Still here' });
    await expect.poll(() => good.last()?.sale.title).toBe('Still here');
  });

  it("keeps one subscriber's outlandish variables from harming the rest", async () => {
    const sale = await shop.createSale();
    const odd = await rawSocket(shop.node);
    const nested = `${'['.repeat(12_000)}${']'.repeat(12_000)}`;
    odd.send(
      `{"id":"1","type":"subscribe","payload":{"query":${JSON.stringify(titleOf(sale))},"variables":{"junk":${nested}}}}`,
    );
    expect(String((await once(odd, 'message'))[0])).toContain('"title":"Drop"');
    const later = shop.node.watch(titleOf(sale));
    await expect.poll(later.last).toBeDefined();
    await shop.updateSale(sale, { title: 'Two' });
    await expect.poll(() => later.last().sale.title).toBe('Two');
    odd.terminate();
  });

  it('sends nothing for a subscription that was cancelled while it was starting', async () => {
    const [sale, node] = [await shop.createSale(), await shop.addNode({ proxied: true })];
    const other = node.watch(titleOf(sale));
    await expect.poll(other.last).toBeDefined();
    const socket = await rawSocket(node);
    const received = [];
    socket.on('message', (data) => received.push(Object.values(JSON.parse(data)).slice(0, 2).join(' ')));
    const send = (id, type, query) => socket.send(JSON.stringify({ id, type, payload: query && { query } }));
    // Once the cached sale has expired, a new subscription must wait for this read.
    const { release } = await node.postgres.holdRequest(sale.id);
    await shop.reach(inMs(800));
    send('1', 'subscribe', titleOf(sale));
    send('1', 'complete');
    send('2', 'subscribe', '{ serverTime }');
    await expect.poll(() => received).toContain('2 complete');
    await release();
    await shop.updateSale(sale, { title: 'Two' });
    await expect.poll(() => other.last().sale.title).toBe('Two');
    expect(received).toEqual(['2 next', '2 complete']);
    socket.terminate();
  });

  it('holds at most 20 subscriptions, and frees a place when one ends', async () => {
    const sale = await shop.createSale();
    const socket = shop.node.connect();
    const feeds = Array.from({ length: 20 }, () => socket.watch(titleOf(sale)));
    await expect.poll(() => feeds.every((feed) => feed.last())).toBe(true);
    const extra = socket.watch(titleOf(sale));
    await expect.poll(() => extra.errors?.[0].message).toContain('at most 20');
    feeds[0].stop();
    await expect.poll(socket.watch(titleOf(sale)).last).toBeDefined();
  });

  it('stops reading a sale once its last subscriber has gone', async () => {
    const node = await shop.addNode({ proxied: true });
    const sale = await shop.createSale();
    const socket = node.connect();
    socket.watch(titleOf(sale));
    const readsInASecond = async () => {
      node.postgres.forgetSent();
      await shop.reach(inMs(1000));
      return node.postgres.timesSent(sale.id);
    };
    await expect.poll(readsInASecond).toBeGreaterThan(0);
    socket.client.terminate();
    await expect.poll(readsInASecond).toBe(0);
  });

  it('gives a slow reader the latest state, not a backlog', async () => {
    const sale = await shop.createSale({ stock: [1, 1, 1, 1] });
    await shop.node.admin(
      'mutation ($id: ID!, $text: String) { updateProduct(productId: $id, input: { description: $text }) { id } }',
      {
        id: sale.items[0].product.id,
        text: 'x'.repeat(10_000),
      },
    );
    const megabyte = Array.from({ length: 25 }, (_, n) => `d${n}: description`).join(' ');
    const query = `subscription { saleUpdates(saleId: "${sale.id}") { sale { title items { product { ${megabyte} } } } } }`;
    const [slow, quick] = [await rawSocket(shop.node), shop.node.watch(titleOf(sale))];
    const titles = [];
    slow.on('message', (data) => titles.push(JSON.parse(data).payload.data.saleUpdates.sale.title));
    slow.send(JSON.stringify({ id: '1', type: 'subscribe', payload: { query } }));
    slow.pause();
    for (let edit = 1; edit <= 40; edit++) {
      await shop.updateSale(sale, { title: `Edit ${edit}` });
      await expect.poll(() => quick.last()?.sale.title).toBe(`Edit ${edit}`);
    }
    slow.resume();
    await expect.poll(() => titles.at(-1)).toBe('Edit 40');
    expect(titles.length).toBeLessThan(25);
    slow.terminate();
  });

  it('closes on an oversized frame or a message that is not the protocol', async () => {
    for (const [message, code] of [
      ['x'.repeat(40_000), 1009],
      ['hello', 4400],
      ['{"type":"next","id":"1","payload":{}}', 4400],
    ]) {
      const socket = await rawSocket(shop.node);
      socket.send(message);
      expect((await once(socket, 'close'))[0]).toBe(code);
    }
  });
});
