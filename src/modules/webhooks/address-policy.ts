import { promises as dns, type LookupAddress } from 'node:dns';
import { isInAny, isPublic, type Network, parseAddress, parseNetwork } from '../../infra/networks.js';

export class ForbiddenAddress extends Error {}

/** Keeps webhooks out of the network that Flashgate runs in, except where the operator allows. */
export class AddressPolicy {
  private readonly allowed: Network[];
  /** DNS lookups cannot be cancelled and share a few threads, so each host has at most one in flight. */
  private readonly lookups = new Map<string, Promise<LookupAddress[]>>();

  constructor(allowedNetworks: string[]) {
    this.allowed = allowedNetworks.map(parseNetwork);
  }

  permits(address: string): boolean {
    const ip = parseAddress(address);
    return isPublic(ip) || isInAny(ip, this.allowed);
  }

  /** Resolves a host, and throws unless every address is permitted. Connect to these: a second lookup may differ. */
  async resolve(hostname: string): Promise<LookupAddress[]> {
    if (!this.lookups.has(hostname)) {
      const lookup = dns.lookup(hostname.replace(/^\[|\]$/g, ''), { all: true });
      this.lookups.set(
        hostname,
        lookup.finally(() => this.lookups.delete(hostname)),
      );
    }
    const addresses = await (this.lookups.get(hostname) as Promise<LookupAddress[]>);
    const forbidden = addresses.find(({ address }) => !this.permits(address));
    if (!forbidden) return addresses;
    throw new ForbiddenAddress(
      `${forbidden.address} is not a public address, nor in FLASHGATE_WEBHOOK_ALLOWED_NETWORKS`,
    );
  }
}
