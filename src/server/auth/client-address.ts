import type { IncomingMessage } from 'node:http';
import { isIP, type Socket } from 'node:net';
import { LRUCache } from 'lru-cache';
import type { ClientAddress } from '../../api/context.js';
import { upTo } from '../../infra/cache-size.js';
import {
  bitsOf,
  isInAny,
  isPublic,
  type Network,
  networkAround,
  parseAddress,
  parseNetwork,
} from '../../infra/networks.js';
import { log, warnSparingly } from '../../infra/telemetry/log.js';

type Hop = ClientAddress & { isTrusted: boolean };

const UNKNOWN: Hop = { bits: 0n, isTrusted: false };
/** Room for the longest IPv6 address, with a zone and a port. */
const MAX_ENTRY_LENGTH = 80;

/** Some proxies add the port: `203.0.113.7:51234`, `[2001:db8::1]:443`. */
const withoutPort = (text: string): string =>
  /^\[(.+)\](?::\d+)?$|^(?:::ffff:)?(\d+\.[\d.]+):\d+$/i.exec(text)?.slice(1).join('') ?? text;

export class ClientAddresses {
  private readonly proxies: Network[];
  private readonly hops = new LRUCache<string, Hop>(upTo(100_000));
  private hasWarned = false;

  constructor(trustedProxies: string[]) {
    this.proxies = trustedProxies.map(parseNetwork);
  }

  ofPeer(socket: Socket): ClientAddress {
    return this.hopOf(socket.remoteAddress ?? '');
  }

  /** The nearest hop that is not a trusted proxy. The client may have forged the hops beyond it. */
  of({ socket, headers }: IncomingMessage): ClientAddress {
    let hop = this.hopOf(socket.remoteAddress ?? '');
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
      const entry = (chain.pop() as string).trim();
      if (!entry) continue;
      hop = entry.length > MAX_ENTRY_LENGTH ? UNKNOWN : this.hopOf(entry);
      if (hop === UNKNOWN)
        warnSparingly(
          'A trusted proxy put something other than an address in X-Forwarded-For, so no limit by address applies',
          entry.slice(0, MAX_ENTRY_LENGTH),
        );
    }
    return hop;
  }

  private hopOf(text: string): Hop {
    const known = this.hops.get(text);
    if (known) return known;
    const hop = this.parse(text);
    // The key is a copy, since a slice of a header keeps the whole header in memory.
    this.hops.set(Buffer.from(text).toString(), hop);
    return hop;
  }

  private parse(text: string): Hop {
    const address = withoutPort(text);
    if (!isIP(address)) return UNKNOWN;
    const ip = parseAddress(address.split('%')[0] as string);
    const hop = { bits: bitsOf(ip), isTrusted: isInAny(ip, this.proxies) };
    // If no proxies are configured, a private peer is probably still a proxy, with every buyer behind it.
    if (hop.isTrusted || (this.proxies.length === 0 && !isPublic(ip))) return hop;
    if (ip.kind() === 'ipv4')
      return { ...hop, subscriberPrefix: ip.toString(), network: networkAround(ip, 24) };
    return { ...hop, subscriberPrefix: networkAround(ip, 64), network: networkAround(ip, 48) };
  }
}
