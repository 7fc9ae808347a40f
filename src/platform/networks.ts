import ipaddr from 'ipaddr.js';

export type Ip = ipaddr.IPv4 | ipaddr.IPv6;
export type Network = [Ip, number];

const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');

/** An IPv4 address that is written as IPv6 comes out as IPv4. */
export const parseAddress = (text: string): Ip => ipaddr.process(text);

export const parseNetwork = (cidr: string): Network => ipaddr.parseCIDR(cidr);

export const isInAny = (ip: Ip, networks: Network[]): boolean =>
  networks.some((network) => network[0].kind() === ip.kind() && ip.match(network));

export const isPublic = (ip: Ip): boolean =>
  ip.range() === 'unicast' && (ip.kind() === 'ipv4' || ip.match(GLOBAL_IPV6));

/** An address as a 128-bit number, with IPv4 mapped into IPv6. */
export function bitsOf(ip: Ip): bigint {
  const bytes = (ip instanceof ipaddr.IPv4 ? ip.toIPv4MappedAddress() : ip).toByteArray();
  return BigInt(`0x${Buffer.from(bytes).toString('hex')}`);
}

/** The network of that size around an address, in its one canonical spelling. */
export function networkAround(ip: Ip, prefixLength: number): string {
  const family = ip instanceof ipaddr.IPv4 ? ipaddr.IPv4 : ipaddr.IPv6;
  return `${family.networkAddressFromCIDR(`${ip.toString().split('%')[0]}/${prefixLength}`)}/${prefixLength}`;
}
