import { promises as dns, type LookupAddress } from 'node:dns';
import ipaddr from 'ipaddr.js';

export class ForbiddenAddress extends Error {}

/** Keeps webhooks out of the network that Flashgate runs in, except where the operator allows. */
export class AddressPolicy {
  private readonly allowed: ReturnType<typeof ipaddr.parseCIDR>[];

  constructor(allowedNetworks: string[]) {
    this.allowed = allowedNetworks.map((network) => ipaddr.parseCIDR(network));
  }

  permits(address: string): boolean {
    // This also unwraps an IPv4 address that is written as IPv6.
    const ip = ipaddr.process(address);
    return (
      ip.range() === 'unicast' ||
      this.allowed.some((network) => network[0].kind() === ip.kind() && ip.match(network))
    );
  }

  /** A URL's host as addresses, all of them permitted. Connect to these, since a second lookup may differ. */
  async resolve(hostname: string): Promise<LookupAddress[]> {
    const addresses = await dns.lookup(hostname.replace(/^\[|\]$/g, ''), { all: true });
    const forbidden = addresses.find(({ address }) => !this.permits(address));
    if (!forbidden) return addresses;
    throw new ForbiddenAddress(
      `${forbidden.address} is not a public address, nor in FLASHGATE_WEBHOOK_ALLOWED_NETWORKS`,
    );
  }
}
