import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'node:tls';
import type { Agent } from 'undici';
import type { WebSocket } from 'ws';
import { agentFrom, type Nginx, tlsFrom, webSocketFrom } from '../../support/nginx.js';

export interface Identity {
  address: string;
  jwt: string;
}

/** One address and account that takes part in a flood. It counts how each attempt ended. */
export class Source {
  private readonly agent: Agent;
  private readonly url: URL;

  constructor(
    private readonly nginx: Nginx,
    readonly identity: Identity,
    private readonly count: (outcome: string) => void,
  ) {
    this.agent = agentFrom(nginx, identity.address);
    this.url = new URL(nginx.url);
  }

  /** Opens a connection for later requests, unless one is free. */
  warmUp(): Promise<void> {
    return this.send('/healthz');
  }

  post(body: object | string, jwt?: string): Promise<void> {
    return this.send(this.url.pathname, jwt, typeof body === 'string' ? body : JSON.stringify(body));
  }

  get(query: string): Promise<void> {
    return this.send(`${this.url.pathname}?${new URLSearchParams({ query })}`);
  }

  /** Opens a socket, hands it to `use` once it is acknowledged, and resolves when it has closed. */
  async socket(jwt: string | undefined, use: (socket: WebSocket) => unknown): Promise<void> {
    const Socket = webSocketFrom(this.nginx, this.identity.address);
    const socket = new Socket(this.nginx.url.replace('http', 'ws'), 'graphql-transport-ws');
    const payload = { authorization: jwt && `Bearer ${jwt}` };
    socket.on('open', () => socket.send(JSON.stringify({ type: 'connection_init', payload })));
    socket.once('message', () => {
      this.count('accepted');
      use(socket);
    });
    const [code] = await once(socket, 'close');
    this.count(`closed ${code}`);
  }

  /** Sends `start`, and then `drip` each second for as long as the connection lasts. */
  async dawdle(start: string, drip: string): Promise<void> {
    const { hostname: host, port } = this.url;
    const options = { host, port: Number(port), ...tlsFrom(this.nginx, this.identity.address) };
    const socket = connect(options).resume();
    await once(socket, 'secureConnect');
    socket.on('error', () => {}).write(start);
    this.count('held');
    for (; socket.writable; await sleep(1000)) socket.write(drip);
  }

  private async send(path: string, jwt?: string, body?: string): Promise<void> {
    const reply = await this.agent.request({
      origin: this.url.origin,
      path,
      method: body ? 'POST' : 'GET',
      headers: {
        'content-type': 'application/json',
        'accept-encoding': 'gzip',
        authorization: jwt && `Bearer ${jwt}`,
      },
      body,
    });
    for await (const _ of reply.body);
    this.count(String(reply.statusCode));
  }
}
