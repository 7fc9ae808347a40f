import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { connect, createServer, type Socket } from 'node:net';

export interface HeldRequest {
  cut(): void;
  /** Resolves when the store has answered, or hung up. */
  release(): Promise<unknown>;
}

interface Trap {
  kind: 'request' | 'reply';
  text: string;
  resolve(held: HeldRequest): void;
}

/** One connection through the proxy. */
interface Link {
  cut(): void;
  pause(): void;
  resume(): void;
  /** Closes the store's side, and never tells the client. */
  abandon(): void;
}

/** A TCP proxy between one node and one store, which can cut, stall or drop their traffic. */
export class StoreProxy {
  url = '';
  /** Each reply is held back for this long. */
  replyDelayMs = 0;
  private readonly links = new Set<Link>();
  private traps: Trap[] = [];
  private sent?: Buffer[];
  private mode: 'up' | 'down' | 'silent' | 'stalled' | 'vanished' = 'up';
  private readonly server = createServer({ noDelay: true }, (client) => this.link(client));

  private constructor(private target: URL) {}

  static async start(storeUrl: string): Promise<StoreProxy> {
    const proxy = new StoreProxy(new URL(storeUrl));
    await once(proxy.server.listen(0, '127.0.0.1'), 'listening');
    const host = `127.0.0.1:${(proxy.server.address() as AddressInfo).port}`;
    proxy.url = Object.assign(new URL(storeUrl), { host }).href;
    return proxy;
  }

  /** Keeps back the next request that contains the text, until it is released or cut. */
  holdRequest(text: string): Promise<HeldRequest> {
    return new Promise((resolve) => this.traps.push({ kind: 'request', text, resolve }));
  }

  /** Lets the next request that contains the text through, and cuts the connection instead of passing its reply. */
  loseReply(text: string): Promise<unknown> {
    return new Promise((resolve) => this.traps.push({ kind: 'reply', text, resolve }));
  }

  disarm(): void {
    this.traps = [];
  }

  /** Keeps what is sent from now on, for `timesSent`. */
  forgetSent(): this {
    this.sent = [];
    return this;
  }

  timesSent(text: string): number {
    return (
      Buffer.concat(this.sent ?? [])
        .toString('latin1')
        .split(text).length - 1
    );
  }

  down(): void {
    this.mode = 'down';
    for (const link of this.links) link.cut();
  }

  /** Swallows every request, as a dead route would. */
  silence(): void {
    this.mode = 'silent';
  }

  /** Passes nothing either way. What was sent meanwhile arrives after `up`. */
  stall(): void {
    this.mode = 'stalled';
    for (const link of this.links) link.pause();
  }

  /** Like a host that lost power: connections made before the next `up` stay open and silent for ever. */
  vanish(): void {
    this.mode = 'vanished';
    for (const link of this.links) link.abandon();
  }

  up(): void {
    this.mode = 'up';
    for (const link of this.links) link.resume();
  }

  /** New connections go to this store. Open ones stay where they are. */
  moveTo(storeUrl: string): void {
    this.target = new URL(storeUrl);
  }

  close(): void {
    this.down();
    this.server.close();
  }

  private link(client: Socket): void {
    if (this.mode === 'down') return void client.destroy();
    const { hostname: host, port, protocol } = this.target;
    const store = connect({
      host,
      port: Number(port) || (protocol.startsWith('redis') ? 6379 : 5432),
      noDelay: true,
    });
    let triggered: Trap | undefined;
    let held: Buffer[] | undefined;
    const cut = (): void => {
      this.links.delete(link);
      client.destroy();
      store.destroy();
    };
    const release = (): Promise<unknown> => {
      store.write(Buffer.concat(held ?? []));
      held = undefined;
      return new Promise((resolve) => store.once('data', resolve).once('close', resolve)).then(
        () => client.destroyed && cut(),
      );
    };
    const link: Link = {
      cut,
      pause() {
        client.pause();
        store.pause();
      },
      resume() {
        if (store.destroyed) return;
        client.resume();
        store.resume();
      },
      abandon() {
        client.pause();
        store.off('close', cut).destroy();
      },
    };
    this.links.add(link);

    client.on('data', (chunk: Buffer) => {
      this.sent?.push(chunk);
      if (this.mode === 'silent') return;
      const trap = this.traps.find(({ text }) => chunk.includes(text));
      if (trap) {
        this.traps.splice(this.traps.indexOf(trap), 1);
        triggered = trap;
        if (trap.kind === 'request') held = [];
      }
      if (!held) return void store.write(chunk);
      held.push(chunk);
      triggered?.resolve({ cut, release });
    });
    store.on('data', (chunk) => {
      const pass = (): unknown => client.writable && client.write(chunk);
      if (triggered?.kind !== 'reply')
        return void (this.replyDelayMs ? setTimeout(pass, this.replyDelayMs) : pass());
      triggered.resolve({ cut, release });
      cut();
    });
    // What is held is still on its way, even if its sender has given up.
    client.on('error', () => {}).on('close', () => held || cut());
    store.on('error', () => {}).on('close', cut);
    if (this.mode === 'stalled') link.pause();
    if (this.mode === 'vanished') link.abandon();
  }
}
