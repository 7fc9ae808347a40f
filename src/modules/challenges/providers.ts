import type { Config } from '../../infra/config.js';
import type { OnStop } from '../../infra/lifetime.js';
import type { Stores } from '../../infra/stores.js';
import type { ChallengeKind } from '../catalog/index.js';
import { Captcha } from './captcha.js';
import type { ChallengeProvider } from './challenge-provider.js';
import { ChallengeQuota } from './challenge-quota.js';
import { HOSTED_KINDS, keysOf } from './configured-kinds.js';
import { HostedCaptcha } from './hosted-captcha.js';
import { ProofOfWork } from './proof-of-work.js';
import { Quiz } from './quiz.js';

export type ChallengeProviders = Partial<Record<ChallengeKind, ChallengeProvider>>;

/** Every kind of challenge that this configuration can issue. */
export function providersOf(config: Config, stores: Stores, onStop: OnStop): ChallengeProviders {
  const quota = new ChallengeQuota(stores);
  const captcha = new Captcha(quota);
  onStop(() => captcha.stop());
  const providers: ChallengeProviders = {
    NONE: { isForPeople: false, createPuzzle: async () => ({ prompt: '' }), checkAnswer: async () => true },
    QUIZ: new Quiz(stores.db),
    CAPTCHA: captcha,
    PROOF_OF_WORK: new ProofOfWork(config.FLASHGATE_PROOF_OF_WORK_TRIES, quota),
  };
  for (const kind of HOSTED_KINDS) {
    const keys = keysOf(kind, config);
    if (!keys) continue;
    const provider = { ...keys, kind, verifyUrl: config[`FLASHGATE_${kind}_VERIFY_URL`] };
    providers[kind] = new HostedCaptcha(provider, stores, config.FLASHGATE_CHALLENGE_SECONDS * 1000);
  }
  return providers;
}
