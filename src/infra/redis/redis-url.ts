export interface RedisTarget {
  mode: 'standalone' | 'sentinel' | 'cluster';
  /** The server, the sentinels, or some of the cluster's nodes. */
  hosts: { host: string; port: number }[];
  usesTls: boolean;
  username?: string;
  password?: string;
  /** What follows the hosts: the database's number, or the name that the sentinels know the primary by. */
  path: string;
  sentinelPassword?: string;
}

// No @ or # may follow the hosts: either means that a password was cut short by a character that needed escaping.
const PARTS =
  /^redis(s?)(?:\+(sentinel|cluster))?:\/\/([^/?#]*@)?([^/?#@]+)(\/[^?#@]*)?(?:\?(?:sentinelPassword=([^&#]*))?)?$/;

/** Returns undefined if the text is not a Redis URL. `URL` cannot parse it alone, because it may have several hosts. */
export function parseRedisUrl(text: string): RedisTarget | undefined {
  const [, tls, mode = 'standalone', credentials = '', hostList = '', rest = '', sentinelPassword = ''] =
    PARTS.exec(text) ?? [];
  // `URL` would silently remove these characters.
  if (/[\t\r\n]/.test(text)) return undefined;
  try {
    const urls = hostList.split(',').map((host) => new URL(`redis://${credentials}${host}${rest}`));
    const { username, password, pathname } = urls[0] as URL;
    const path = decodeURIComponent(pathname.slice(1));
    const fitsMode = { standalone: urls.length === 1 && /^\d*$/.test(path), sentinel: path, cluster: !path }[
      mode
    ];
    if (!fitsMode || urls.some((url) => !url.hostname || url.port === '0')) return undefined;
    return {
      mode: mode as RedisTarget['mode'],
      hosts: urls.map(({ hostname, port }) => ({
        host: hostname.replace(/^\[|\]$/g, ''),
        port: Number(port || (mode === 'sentinel' ? 26_379 : 6379)),
      })),
      usesTls: tls === 's',
      username: decodeURIComponent(username) || undefined,
      password: decodeURIComponent(password) || undefined,
      path,
      sentinelPassword: decodeURIComponent(sentinelPassword) || undefined,
    };
  } catch {
    return undefined;
  }
}
