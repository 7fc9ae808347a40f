import { availableParallelism } from 'node:os';
import { z } from 'zod';
import { SetupError } from './errors.js';
import { isNetwork } from './networks.js';
import { parseRedisUrl } from './redis/redis-url.js';

const MIN_SECRET_LENGTH = 32;
const MAX_WORKERS = 128;

const secret = z
  .string({ error: 'is not set' })
  .min(MIN_SECRET_LENGTH, `must have at least ${MIN_SECRET_LENGTH} characters`);

const whole = (min: number, max: number, fallback: number, alternative = '') => {
  const error = `must be ${alternative}a whole number from ${min} to ${max}`;
  return z.coerce.number({ error }).int(error).min(min, error).max(max, error).default(fallback);
};

const commaSeparated = <Entry>(entry: z.ZodType<Entry, string>, fallback: Entry[]) =>
  z
    .string()
    .transform((text) => text.split(',').map((part) => part.trim()))
    .pipe(z.array(entry))
    .default(fallback);

const network = z
  .string()
  .transform((text) => (text.includes('/') ? text : `${text}/${text.includes(':') ? 128 : 32}`))
  .refine(isNetwork, 'must be addresses or CIDR ranges, such as 10.0.0.0/8, separated by commas');
const seconds = z
  .string()
  .regex(/^\d{1,6}(\.\d+)?$/, 'must be numbers of seconds, separated by commas')
  .transform(Number);

const origin = z
  .string()
  .refine(
    (text) => URL.canParse(text) && new URL(text).origin === text && !text.includes('*'),
    'must be origins, such as https://shop.example, with no wildcards, separated by commas',
  );
const safeUrl = z.string().refine((text) => {
  if (!/^https?:\/\//.test(text) || !URL.canParse(text)) return false;
  const { protocol, hostname } = new URL(text);
  return protocol === 'https:' || /^(localhost|127\.[\d.]+|\[::1\])$/.test(hostname);
}, 'must be an https URL, or http on this machine');
const shopLink = z
  .string()
  .refine(
    (text) => /^\/(?![/\\])\S*$/.test(text) || safeUrl.safeParse(text).success,
    'must be an https URL, or a path that starts with /',
  );

/** An unescaped / ? or # in a password would end the host early, and part of the password would go to the wrong place. */
const POSTGRES_URL =
  /^\w+:\/\/([^/?#\t\r\n]*@)?[^/?#@:]*(\[[\da-f:.]+\])?(:\d{0,5})?(\/[^?#@]*)?(\?(\w+=[^#]*)?)?$/i;
const ESCAPING = 'Percent-encode any / ? # or % in a password';

const storeVariables = z.object({
  DATABASE_URL: z
    .string()
    .regex(/^postgres(ql)?:\/\//, { error: 'must start with postgresql://', abort: true })
    .regex(POSTGRES_URL, `must look like postgresql://user:password@host:5432/database. ${ESCAPING}`)
    .optional(),
  REDIS_URL: z
    .string()
    .refine(
      parseRedisUrl,
      `must look like redis://host, redis+sentinel://host,host/name or redis+cluster://host,host, with rediss for TLS and no option but sentinelPassword. ${ESCAPING}`,
    )
    .optional(),
  FLASHGATE_DATA_DIR: z.string().optional(),
});

const serverVariables = storeVariables.extend({
  HOST: z.string().default('127.0.0.1'),
  PORT: whole(0, 65_535, 4000),
  FLASHGATE_WORKERS: z.preprocess(
    (text) => (text === 'auto' ? Math.min(availableParallelism(), MAX_WORKERS) : text),
    whole(1, MAX_WORKERS, 1, 'auto or '),
  ),
  FLASHGATE_ROLE: z.enum(['all', 'api', 'background'], 'must be all, api or background').default('all'),
  FLASHGATE_ADMIN_TOKEN: secret,
  FLASHGATE_JWT_SECRET: secret.optional(),
  FLASHGATE_JWKS_URL: safeUrl.optional(),
  FLASHGATE_JWT_ISSUER: z.string().optional(),
  FLASHGATE_JWT_AUDIENCE: commaSeparated(z.string().min(1, 'must be names, separated by commas'), []),
  FLASHGATE_JWT_PERSON_CLAIM: z.string().optional(),
  FLASHGATE_SHOP_NAME: z.string().optional(),
  FLASHGATE_SIGN_IN_URL: shopLink.optional(),
  FLASHGATE_CHECKOUT_URL: shopLink.optional(),
  FLASHGATE_TRUSTED_PROXIES: commaSeparated(network, []),
  FLASHGATE_ALLOWED_ORIGINS: commaSeparated(origin, []),
  FLASHGATE_ADDRESS_RATE_LIMIT: whole(1, 10_000_000, 3000),
  FLASHGATE_MAX_SOCKETS: whole(1, 10_000_000, 50_000),
  FLASHGATE_MAX_SOCKETS_PER_ADDRESS: whole(1, 10_000_000, 3000),
  FLASHGATE_MAX_IN_FLIGHT: whole(1, 20_000, 10_000),
  FLASHGATE_MAX_LOOP_DELAY_MS: whole(10, 60_000, 250),
  FLASHGATE_PROOF_OF_WORK_TRIES: whole(2, 10_000_000, 10_000),
  FLASHGATE_TURNSTILE_SITE_KEY: z.string().optional(),
  FLASHGATE_TURNSTILE_SECRET: z.string().optional(),
  FLASHGATE_TURNSTILE_VERIFY_URL: safeUrl.default(
    'https://challenges.cloudflare.com/turnstile/v0/siteverify',
  ),
  FLASHGATE_HCAPTCHA_SITE_KEY: z.string().optional(),
  FLASHGATE_HCAPTCHA_SECRET: z.string().optional(),
  FLASHGATE_HCAPTCHA_VERIFY_URL: safeUrl.default('https://api.hcaptcha.com/siteverify'),
  FLASHGATE_RATE_LIMIT: whole(1, 1000, 30),
  FLASHGATE_TOKEN_SECONDS: whole(2, 86_400, 600),
  FLASHGATE_CHALLENGE_SECONDS: whole(1, 3600, 120),
  FLASHGATE_WEBHOOK_ALLOWED_NETWORKS: commaSeparated(network, []),
  FLASHGATE_WEBHOOK_TIMEOUT_SECONDS: whole(1, 60, 10),
  FLASHGATE_WEBHOOK_RETRY_SECONDS: commaSeparated(seconds, [5, 30, 120, 600, 1800, 7200, 21_600, 43_200]),
  FLASHGATE_LOG_LEVEL: z
    .enum(['debug', 'info', 'warn', 'error', 'silent'], 'must be debug, info, warn, error or silent')
    .default('info'),
});

export type StoreConfig = z.infer<typeof storeVariables>;
export type Config = z.infer<typeof serverVariables>;

function read<T>(variables: z.ZodType<T>, env: NodeJS.ProcessEnv): T {
  // `NAME=` in a shell or a compose file means "not set".
  const result = variables.safeParse(
    Object.fromEntries(Object.entries(env).filter(([, value]) => value?.trim())),
  );
  if (result.success) return result.data;
  throw new SetupError(
    result.error.issues.map(({ path, message }) => `${String(path[0])} ${message}.`).join('\n'),
  );
}

export const readStoreConfig = (env: NodeJS.ProcessEnv): StoreConfig => read(storeVariables, env);

/** Runs a check even if other variables are wrong, so that all problems are reported together. */
const always = { when: () => true };
const NEEDED_WITH_JWKS =
  'must be set with FLASHGATE_JWKS_URL, or JWTs that were made for other apps would sign in';

const serverRule = serverVariables
  .refine((config) => config.FLASHGATE_JWT_SECRET || config.FLASHGATE_JWKS_URL, {
    ...always,
    path: ['FLASHGATE_JWT_SECRET'],
    error: 'is not set, and nor is FLASHGATE_JWKS_URL',
  })
  .refine((config) => !config.FLASHGATE_JWKS_URL || config.FLASHGATE_JWT_ISSUER, {
    ...always,
    path: ['FLASHGATE_JWT_ISSUER'],
    error: NEEDED_WITH_JWKS,
  })
  .refine((config) => !config.FLASHGATE_JWKS_URL || config.FLASHGATE_JWT_AUDIENCE.length > 0, {
    ...always,
    path: ['FLASHGATE_JWT_AUDIENCE'],
    error: NEEDED_WITH_JWKS,
  });

export const readConfig = (env: NodeJS.ProcessEnv): Config => read(serverRule, env);
