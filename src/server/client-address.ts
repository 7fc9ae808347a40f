import type { IncomingMessage } from 'node:http';
import { isIP, type Socket } from 'node:net';
import { LRUCache } from 'lru-cache';
import type { ClientAddress } from '../api/context.js';
import { log } from '../platform/log.js';
import {
  bitsOf,
  isInAny,
  isPublic,
  type Network,
  networkAround,
  parseAddress,
  parseNetwork,
} from '../platform/networks.js';

type Hop = ClientAddress & { isTrusted: boolean };

const UNKNOWN: Hop = { bits: 0n, isTrusted: false };

/** Some proxies add the port: `203.0.113.7:51234`, `[2001:db8::1]:443`. */
const withoutPort = (text: string): string =>
  /^\[(.+)\](?::\d+)?$|^([\d.]+):\d+$/.exec(text)?.slice(1).join('') ?? text;

export class ClientAddresses {
  private readonly proxies: Network[];
  private readonly hops = new LRUCache<string, Hop>({ max: 100_000, memoMethod: (text) => this.parse(text) });
  private hasWarned = false;

  constructor(trustedProxies: string[]) {
    this.proxies = trustedProxies.map(parseNetwork);
  }

  ofPeer(socket: Socket): ClientAddress {
    return this.hops.memo(socket.remoteAddress ?? '');
  }

  /** The nearest hop that is not a trusted proxy. Whatever lies beyond it, the client may have made up. */
  of({ socket, headers }: IncomingMessage): ClientAddress {
    let hop = this.hops.memo(socket.remoteAddress ?? '');
    const forwarded = headers['x-forwarded-for'] as string | undefined;
    if (forwarded === undefined) return hop;
    if (!hop.isTrusted && !this.hasWarned) {
      this.hasWarned = true;
      log.warn(
        { peer: socket.remoteAddress },
        'X-Forwarded-For came from a peer that is not in FLASHGATE_TRUSTED_PROXIES, and is ignored.',
      );
    }
    for (const chain = forwarded.split(','); hop.isTrusted && chain.length > 0; ) {
      hop = this.hops.memo((chain.pop() as string).trim().slice(0, 60));
    }
    return hop;
  }

  private parse(text: string): Hop {
    const bare = withoutPort(text).split('%')[0] as string;
    if (!isIP(bare)) return UNKNOWN;
    const ip = parseAddress(bare);
    const hop = { bits: bitsOf(ip), isTrusted: isInAny(ip, this.proxies) };
    // With no proxies named, a private peer is most likely one all the same, with every buyer behind it.
    if (hop.isTrusted || (this.proxies.length === 0 && !isPublic(ip))) return hop;
    if (ip.kind() === 'ipv4') return { ...hop, line: ip.toString(), network: networkAround(ip, 24) };
    return { ...hop, line: networkAround(ip, 64), network: networkAround(ip, 48) };
  }
}
