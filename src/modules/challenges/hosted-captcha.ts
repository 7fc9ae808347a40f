import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { Unavailable } from '../../infra/errors.js';
import type { Stores } from '../../infra/stores.js';
import { warnSparingly } from '../../infra/telemetry/log.js';
import type { SaleRecord } from '../catalog/index.js';
import { type ChallengeContent, LostVerdict, type OnDemandProvider } from './challenge-provider.js';
import { siteverify, type Verification } from './siteverify.js';
import { within } from './within.js';

/** For Redis and the provider together. It leaves time to commit before the purchase's deadline. */
const VERDICT_WAIT_MS = 2500;
const REDIS_WAIT_MS = 200;
const MAX_CALLS_IN_FLIGHT = 500;
const MAX_REMEMBERED = 10_000;
/** Cloudflare's published secret for trials. It passes any token, and does not return the widget's `cData`. */
const TURNSTILE_TEST_SECRET = '1x0000000000000000000000000000000AA';

export interface Provider {
  kind: 'TURNSTILE' | 'HCAPTCHA';
  siteKey: string;
  secret: string;
  verifyUrl: string;
}

interface Answer {
  seed: Buffer;
  token: string;
}

/** Ties a Turnstile token to one challenge, and so to one buyer and sale. */
const cDataOf = (seed: Buffer): string => hash('sha256', seed).slice(0, 32);

const uuidOf = (digest: string): string =>
  digest.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, '$1-$2-4$3-8$4-$5');

/**
 * Turnstile or hCaptcha: the widget gives the browser a token, which the provider's siteverify call checks.
 * A provider accepts a token only once, so each call and its success are remembered for the buyer's retry: in this
 * process, and in Redis for the other nodes.
 */
export class HostedCaptcha implements OnDemandProvider {
  readonly isForPeople = false;
  readonly isRemote = true;
  private callsInFlight = 0;
  private readonly asked = new LRUCache<string, true>({ max: MAX_REMEMBERED });
  private readonly verdicts = new LRUCache<string, boolean, Answer>({
    max: MAX_REMEMBERED,
    ignoreFetchAbort: true,
    fetchMethod: (digest, _stale, { context: answer }) => this.verify(digest, answer),
  });

  constructor(
    private readonly provider: Provider,
    private readonly stores: Pick<Stores, 'redis' | 'redisBreaker'>,
    private readonly challengeLifetimeMs: number,
  ) {}

  createPuzzle(_sale: SaleRecord, seed: Buffer): ChallengeContent {
    const { kind, siteKey } = this.provider;
    return {
      prompt: 'Complete the check.',
      siteKey,
      cData: kind === 'TURNSTILE' ? cDataOf(seed) : undefined,
    };
  }

  async checkAnswer(_sale: SaleRecord, seed: Buffer, token: string): Promise<boolean> {
    if (token === '') return false;
    const digest = hash('sha256', seed.toString('hex') + token);
    const verdict = await within(
      VERDICT_WAIT_MS,
      this.verdicts.forceFetch(digest, { context: { seed, token } }),
    );
    if (verdict === undefined) throw new Unavailable('The captcha provider has not answered yet.');
    return verdict;
  }

  private async verify(digest: string, { seed, token }: Answer): Promise<boolean> {
    const earlier = await this.swapState(digest, 'asked');
    if (earlier === 'accepted') return true;
    const isFirstCall = earlier === null && !this.asked.has(digest);
    this.asked.set(digest, true);

    const { verdict, cdata } = await this.callProvider(digest, token);
    if (verdict === 'spent' && !isFirstCall)
      throw new LostVerdict('An earlier call to the captcha provider may have spent the token.');
    if (verdict !== 'valid' || !this.isForChallenge(seed, cdata)) return false;
    await this.swapState(digest, 'accepted');
    return true;
  }

  /** Returns the previous state in Redis: null if there was none, undefined if Redis is slow or unavailable. */
  private swapState(digest: string, state: 'asked' | 'accepted'): Promise<string | null | undefined> {
    const { redis, redisBreaker } = this.stores;
    const key = `captcha:{${digest}}`;
    const write = (): Promise<string | null> =>
      state === 'asked'
        ? redis.set(key, state, 'PX', this.challengeLifetimeMs, 'NX', 'GET')
        : redis.set(key, state, 'PX', this.challengeLifetimeMs, 'GET');
    return within(
      REDIS_WAIT_MS,
      redisBreaker.call<string | null | undefined>(digest, write, () => undefined),
    );
  }

  private isForChallenge(seed: Buffer, cdata: string | undefined): boolean {
    const { kind, secret } = this.provider;
    if (kind !== 'TURNSTILE' || secret === TURNSTILE_TEST_SECRET) return true;
    if (!cdata) warnSparingly('A Turnstile token was refused', 'Its widget was not given Challenge.cData.');
    return cdata === cDataOf(seed);
  }

  private async callProvider(digest: string, token: string): Promise<Verification> {
    if (this.callsInFlight >= MAX_CALLS_IN_FLIGHT)
      throw new Unavailable('Too many captchas are being verified.');
    const { kind, siteKey, secret, verifyUrl } = this.provider;
    // Turnstile repeats its verdict for the same idempotency key, and every node derives the same key.
    const [name, value] = kind === 'TURNSTILE' ? ['idempotency_key', uuidOf(digest)] : ['sitekey', siteKey];
    this.callsInFlight++;
    return siteverify(verifyUrl, { secret, response: token, [name]: value }).finally(
      () => this.callsInFlight--,
    );
  }
}
