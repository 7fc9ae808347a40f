import fc from 'fast-check';
import pg from 'pg';
import { describe, expect, it } from 'vitest';
import { readConfig, readStoreConfig } from '../../src/infra/config.ts';
import { SetupError } from '../../src/infra/errors.ts';
import { parseRedisUrl } from '../../src/infra/redis/redis-url.ts';
import { log } from '../../src/infra/telemetry/log.ts';
import { ClientAddresses } from '../../src/server/auth/client-address.ts';

log.level = 'error';
const FUZZ = { seed: 1, numRuns: 3000 };
const configWith = (env) =>
  readConfig({ FLASHGATE_ADMIN_TOKEN: 'a'.repeat(32), FLASHGATE_JWT_SECRET: 'b'.repeat(32), ...env });

describe('X-Forwarded-For', () => {
  const behind = (proxies) => {
    const addresses = new ClientAddresses(
      configWith({ FLASHGATE_TRUSTED_PROXIES: proxies }).FLASHGATE_TRUSTED_PROXIES,
    );
    return (header) =>
      addresses.of({ socket: { remoteAddress: '10.0.0.1' }, headers: { 'x-forwarded-for': header } });
  };
  const clientOf = behind('10.0.0.0/8');
  const junk = fc.string({ unit: fc.constantFrom(...'019af.:[]%, "', '::', '1.2.3.4', 'ffff') });

  it('gives the client, however its proxies write it and whatever it put in front', () => {
    const spelt = (ip, spellings) => fc.tuple(ip, fc.constantFrom(...spellings));
    const clients = fc.oneof(
      spelt(
        fc.ipV4().filter((ip) => !ip.startsWith('10.')),
        ['@', '@:443', '::ffff:@', '::FFFF:@:443', '[::ffff:@]:443'],
      ),
      spelt(fc.ipV6(), ['@', '[@]', '[@]:443', '@%eth0']),
    );
    const proxies = fc.array(fc.constantFrom('10.1.2.3', '10.0.0.9:80', '::ffff:10.0.0.2', ''), {
      maxLength: 3,
    });
    fc.assert(
      fc.property(
        junk,
        clients,
        proxies,
        fc.constantFrom(',', ', ', ' ,\t'),
        (forged, [ip, spelling], hops, comma) => {
          fc.pre(!/^[0:]*(ffff:)?(10\.|a\w\w:\w+$)/.test(ip));
          const { subscriberPrefix, bits } = clientOf(
            [forged, spelling.replace('@', ip), ...hops].join(comma),
          );
          expect(subscriberPrefix).toEqual(ip.includes(':') ? expect.any(String) : ip);
          expect(bits).toBe(clientOf(ip.includes(':') ? new URL(`http://[${ip}]`).hostname : ip).bits);
        },
      ),
      FUZZ,
    );
  });

  it('never looks past an entry that is not a trusted proxy', () => {
    fc.assert(
      fc.property(junk, (entry) => {
        fc.pre(/[^, ]/.test(entry));
        expect(clientOf(`203.0.113.7, ${entry}`).subscriberPrefix).not.toBe('203.0.113.7');
      }),
      FUZZ,
    );
  });

  it('trusts an IPv4 range that is written as IPv6, and takes no shorthand for a range', () => {
    expect(behind('::ffff:10.0.0.0/104')('203.0.113.7').subscriberPrefix).toBe('203.0.113.7');
    for (const range of ['10/8', '172.16/12', '010.0.0.1'])
      expect(() => behind(range)).toThrow('must be addresses or CIDR ranges');
  });
});

describe("a store's URL", () => {
  const passwords = fc.string({
    unit: fc.constantFrom(...'a1:@/?#&+,[ é\t', '%z'),
    minLength: 1,
    maxLength: 6,
  });

  /** Escaped, a password must be read. Bare, it may instead be refused with advice. */
  function fuzzPasswords(variable, urlWith, check) {
    fc.assert(
      fc.property(passwords, fc.boolean(), (password, isEscaped) => {
        const url = urlWith(isEscaped ? encodeURIComponent(password) : password);
        try {
          readStoreConfig({ [variable]: url });
        } catch (error) {
          expect([isEscaped, error]).toEqual([false, expect.any(SetupError)]);
          return void expect(error.message).toMatch(new RegExp(`^${variable} .*Percent-encode`));
        }
        check(url, password);
      }),
      FUZZ,
    );
  }

  it.each([
    ['redis://me:*@[::1]:7000/2', { hosts: [{ host: '::1', port: 7000 }], path: '2' }],
    [
      'rediss+cluster://me:*@a,b:1',
      {
        hosts: [
          { host: 'a', port: 6379 },
          { host: 'b', port: 1 },
        ],
        path: '',
      },
    ],
    ['redis+sentinel://me:*@a/main', { hosts: [{ host: 'a', port: 26_379 }], path: 'main' }],
  ])('gives the right password and hosts for %s, or is refused', (template, target) => {
    fuzzPasswords(
      'REDIS_URL',
      (password) => template.replace('*', password),
      (url, password) => expect(parseRedisUrl(url)).toMatchObject({ ...target, username: 'me', password }),
    );
  });

  it("gives the sentinels' password, or is refused", () => {
    fuzzPasswords(
      'REDIS_URL',
      (password) => `redis+sentinel://a/main?sentinelPassword=${password}`,
      (url, password) => expect(parseRedisUrl(url).sentinelPassword).toBe(password),
    );
  });

  it('gives pg the right password and host, or is refused', () => {
    fuzzPasswords(
      'DATABASE_URL',
      (password) => `postgresql://me:${password}@db:6432/shop?application_name=a@b`,
      (connectionString, password) => {
        const { user, password: read, host, port, database } = new pg.Client({ connectionString });
        expect([user, read, host, port, database]).toEqual(['me', password, 'db', 6432, 'shop']);
      },
    );
  });

  it.each([
    'postgres://me@/shop?host=/run/postgresql',
    'postgresql://%2Frun/shop',
    'postgresql://[::1]:5432',
  ])('may be %s', (url) => expect(readStoreConfig({ DATABASE_URL: url }).DATABASE_URL).toBe(url));

  it.each(['redis://a?db=2', 'redis://a?password=p', 'redis://a?tls=true', 'redis://a:0'])(
    'may not be %s, which would not do what it says',
    (url) => expect(() => readStoreConfig({ REDIS_URL: url })).toThrow('REDIS_URL must look like'),
  );
});

it('takes plain http only where the host is this machine', () => {
  expect(() => configWith({ FLASHGATE_CHECKOUT_URL: 'http://localhost:1@shop.example/' })).toThrow(
    'must be an https URL',
  );
});
