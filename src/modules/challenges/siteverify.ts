import { Unavailable } from '../../infra/errors.js';

/** Far longer than a purchase waits, so that a slow verdict is still there for the buyer's retry. */
const TIMEOUT_MS = 10_000;
const SPENT_TOKEN = /already-seen-response|expired-input-response|timeout-or-duplicate/;
/** Error codes that blame the token. Any other error is the provider's or ours, and is not a wrong answer. */
const TOKEN_FAULTS = /response|timeout-or-duplicate/;

export interface Verification {
  /** `spent` is a token that has expired or has been verified before. */
  verdict: 'valid' | 'invalid' | 'spent';
  /** Turnstile's copy of what the widget was given as `cData`. */
  cdata?: string;
}

/** Asks Turnstile or hCaptcha about a token. Rejects with `Unavailable` if there is no verdict. */
export async function siteverify(url: string, form: Record<string, string>): Promise<Verification> {
  try {
    const response = await fetch(url, {
      method: 'POST',
      body: new URLSearchParams(form),
      redirect: 'error',
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const reply = (await response.json()) as { success?: unknown; cdata?: string; 'error-codes'?: string[] };
    const { success, cdata, 'error-codes': codes = [] } = reply;
    if (success === true && response.ok) return { verdict: 'valid', cdata };
    if (success === false && response.status < 429 && codes.every((code) => TOKEN_FAULTS.test(code)))
      return { verdict: codes.some((code) => SPENT_TOKEN.test(code)) ? 'spent' : 'invalid' };
    throw new Error(`HTTP ${response.status} ${codes.join(', ')}`);
  } catch (error) {
    throw new Unavailable(`The captcha provider gave no verdict: ${(error as Error).message}`);
  }
}
