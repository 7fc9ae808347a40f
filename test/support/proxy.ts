import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** Stands between one node and one store, to cut, stall or lose what passes. */
export async function startProxy(storeUrl, defaultPort) {
  const target = new URL(storeUrl);
  const links = new Set();
  const traps = [];
  const sent = [];
  let isDown = false;
  let isSilent = false;

  function spring(link, chunk) {
    const trap = traps.find(({ text }) => chunk.includes(text));
    if (!trap) return;
    traps.splice(traps.indexOf(trap), 1);
    link.trap = trap;
    if (trap.kind === 'request') link.held = [];
  }

  const server = createServer({ noDelay: true }, (client) => {
    if (isDown) return client.destroy();
    const store = connect({ host: target.hostname, port: target.port || defaultPort, noDelay: true });
    const cut = () => {
      links.delete(link);
      client.destroy();
      store.destroy();
    };
    const link = { cut };
    links.add(link);
    client.on('data', (chunk) => {
      sent.push(chunk);
      if (isSilent) return;
      spring(link, chunk);
      if (!link.held) return store.write(chunk);
      link.held.push(chunk);
      link.trap.resolve({
        cut,
        /** Resolves when the store has answered. */
        release() {
          for (const held of link.held.splice(0)) store.write(held);
          link.held = undefined;
          return once(store, 'data');
        },
      });
    });
    store.on('data', (chunk) => {
      if (link.trap?.kind !== 'reply') return client.writable && client.write(chunk);
      link.trap.resolve();
      cut();
    });
    // What is held is still on its way, even if its sender has given up.
    client.on('error', () => {}).on('close', () => link.held || cut());
    store.on('error', () => {}).on('close', cut);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');

  const trap = (kind) => (text) => new Promise((resolve) => traps.push({ kind, text, resolve }));
  const cutAll = () => {
    for (const link of links) link.cut();
  };
  return {
    url: Object.assign(new URL(storeUrl), { host: `127.0.0.1:${server.address().port}` }).href,
    /** Keeps back the next request that contains the text, until it is released or cut. */
    holdRequest: trap('request'),
    /** Lets the next request that contains the text through, and cuts the line in place of its reply. */
    loseReply: trap('reply'),
    timesSent: (text) => Buffer.concat(sent).toString('latin1').split(text).length - 1,
    forgetSent: () => sent.splice(0),
    down() {
      isDown = true;
      cutAll();
    },
    /** Swallows every request, as a dead route would. */
    silence() {
      isSilent = true;
    },
    up() {
      isSilent = false;
      isDown = false;
    },
    close() {
      cutAll();
      server.close();
    },
  };
}
