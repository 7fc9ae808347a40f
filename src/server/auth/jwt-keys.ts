import { webcrypto } from 'node:crypto';
import { createRemoteJWKSet, errors, type JWTVerifyGetKey } from 'jose';
import type { Config } from '../../infra/config.js';
import { SetupError, Unavailable } from '../../infra/errors.js';
import type { OnStop } from '../../infra/lifetime.js';
import { warnSparingly } from '../../infra/telemetry/log.js';

/** How soon a key that the shop has withdrawn stops verifying. */
const RELOAD_MS = 60_000;
/** An unknown key id prompts a fetch, but no more often than this. */
const COOLDOWN_MS = 2000;
const PUBLIC_KEY_ALGORITHMS = [
  ...['RS', 'PS', 'ES'].flatMap((family) => [256, 384, 512].map((bits) => `${family}${bits}`)),
  'EdDSA',
  'Ed25519',
];

export interface JwtKeys {
  algorithms: string[];
  keyFor: JWTVerifyGetKey;
}

async function followJwks(url: string, onStop: OnStop): Promise<JWTVerifyGetKey> {
  // Cached keys never expire, so buyers can still sign in if the same rush takes the shop's site down.
  const keySet = createRemoteJWKSet(new URL(url), {
    cooldownDuration: COOLDOWN_MS,
    cacheMaxAge: Number.POSITIVE_INFINITY,
    timeoutDuration: 2000,
  });
  await keySet.reload().catch((error: Error) => {
    throw new SetupError(`Cannot read the keys at FLASHGATE_JWKS_URL: ${error.cause ?? error.message}`);
  });
  const timer = setInterval(
    () => keySet.reload().catch((error: unknown) => warnSparingly('The JWKS was not reloaded', error)),
    RELOAD_MS,
  );
  onStop(() => clearInterval(timer));
  return (header, token) =>
    keySet(header, token).catch((error: unknown) => {
      const isTokensFault =
        error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys;
      throw isTokensFault ? error : new Unavailable('The JWKS is unreachable.', { cause: error });
    });
}

/** Each algorithm is tied to one source of keys, so a public key can never be taken for a secret. */
export async function loadJwtKeys(config: Config, onStop: OnStop): Promise<JwtKeys> {
  const { FLASHGATE_JWT_SECRET: text, FLASHGATE_JWKS_URL: url } = config;
  const secret =
    text &&
    (await webcrypto.subtle.importKey('raw', Buffer.from(text), { name: 'HMAC', hash: 'SHA-256' }, false, [
      'verify',
    ]));
  const keySet = url && (await followJwks(url, onStop));
  return {
    algorithms: [...(secret ? ['HS256'] : []), ...(keySet ? PUBLIC_KEY_ALGORITHMS : [])],
    keyFor: (header, token) =>
      header.alg === 'HS256' ? (secret as webcrypto.CryptoKey) : (keySet as JWTVerifyGetKey)(header, token),
  };
}
