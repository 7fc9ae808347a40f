import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';

export type Ip = ipaddr.IPv4 | ipaddr.IPv6;
export type Network = [Ip, number];

const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');
const MAPPED_PREFIX_LENGTH = 96;

/** Converts `::ffff:1.2.3.4` to IPv4. ipaddr.js would also convert `::1.2.3.4`, which is a different address. */
export const parseAddress = (text: string): Ip => ipaddr.process(text.replace(/^::(?=\d+\.)/, '0::'));

/** Stricter than ipaddr.js, which would read `10.1/16` as 10.0.0.1/16, and `010` as 8. */
export const isNetwork = (cidr: string): boolean =>
  isIP(cidr.split('/')[0] as string) !== 0 && ipaddr.isValidCIDR(cidr);

/** Converts an IPv4-mapped IPv6 range to IPv4, as `parseAddress` does for one address. */
export function parseNetwork(cidr: string): Network {
  const [ip, prefixLength] = ipaddr.parseCIDR(cidr);
  const isMapped =
    ip instanceof ipaddr.IPv6 && ip.isIPv4MappedAddress() && prefixLength >= MAPPED_PREFIX_LENGTH;
  return isMapped ? [ip.toIPv4Address(), prefixLength - MAPPED_PREFIX_LENGTH] : [ip, prefixLength];
}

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
