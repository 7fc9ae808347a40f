import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { SaleRecord } from '../catalog/records.js';
import { Unavailable } from '../platform/errors.js';
import type { Redis } from '../platform/redis.js';
import type { Posed, Puzzle } from './puzzle.js';

/** Leaves time to commit before the purchase's deadline. */
const TIMEOUT_MS = 2500;
const MAX_CALLS_IN_FLIGHT = 500;
/** Error codes that blame the token. Any other is the provider's fault or ours, and must not cost the buyer a guess. */
const TOKEN_FAULTS = /response|timeout-or-duplicate/;

export interface Provider {
  siteKey: string;
  secret: string;
  verifyUrl: string;
}

/** Turnstile or hCaptcha: the widget gives the browser a token, which the provider's siteverify call checks. */
export class HostedCaptcha implements Puzzle {
  readonly isForPeople = false;
  readonly isRemote = true;
  private callsInFlight = 0;
  private readonly verdicts = new LRUCache<string, boolean, string>({
    max: 10_000,
    ignoreFetchAbort: true,
    fetchMethod: (key, _stale, { context: token }) => this.verifyOnce(key, token),
  });

  constructor(
    private readonly provider: Provider,
    private readonly redis: Redis,
    private readonly challengeLifetimeMs: number,
  ) {}

  async pose(): Promise<Posed> {
    return { prompt: 'Complete the check.', siteKey: this.provider.siteKey };
  }

  async accepts(_sale: SaleRecord, seed: Buffer, token: string): Promise<boolean> {
    return (
      token !== '' &&
      this.verdicts.forceFetch(`verified:${hash('sha256', seed.toString('hex') + token)}`, { context: token })
    );
  }

  /** A provider says yes to a token once. The yes is kept, for this challenge alone, so that a retry on any node still counts. */
  private async verifyOnce(key: string, token: string): Promise<boolean> {
    const isKnown = await this.redis
      .exists(key)
      .catch(() => Promise.reject(new Unavailable('Redis is unreachable.')));
    if (isKnown) return true;
    const isGood = await this.ask(token);
    if (isGood) await this.redis.set(key, 1, 'PX', this.challengeLifetimeMs).catch(() => {});
    return isGood;
  }

  private async ask(token: string): Promise<boolean> {
    if (this.callsInFlight >= MAX_CALLS_IN_FLIGHT)
      throw new Unavailable('Too many captchas are being verified.');
    const { siteKey: sitekey, secret, verifyUrl } = this.provider;
    this.callsInFlight++;
    try {
      const body = new URLSearchParams({ secret, sitekey, response: token });
      const response = await fetch(verifyUrl, {
        method: 'POST',
        body,
        redirect: 'error',
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      const { success, 'error-codes': codes = [] } = (await response.json()) as {
        success?: unknown;
        'error-codes'?: string[];
      };
      if (success === true && response.ok) return true;
      if (success === false && codes.every((code) => TOKEN_FAULTS.test(code))) return false;
      throw new Error(`HTTP ${response.status} ${codes.join(', ')}`);
    } catch (error) {
      throw new Unavailable(`The captcha provider gave no verdict: ${(error as Error).message}`);
    } finally {
      this.callsInFlight--;
    }
  }
}
