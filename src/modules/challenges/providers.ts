import type { Config } from '../../infra/config.js';
import type { OnStop } from '../../infra/lifetime.js';
import type { Stores } from '../../infra/stores.js';
import type { ChallengeKind } from '../catalog/index.js';
import { Captcha } from './captcha.js';
import type { ChallengeProvider } from './challenge-provider.js';
import { HOSTED_KINDS, keysOf } from './configured-kinds.js';
import { HostedCaptcha } from './hosted-captcha.js';
import { ProofOfWork } from './proof-of-work.js';
import { Quiz } from './quiz.js';

export type ChallengeProviders = Partial<Record<ChallengeKind, ChallengeProvider>>;

/** Every kind of challenge that this configuration can issue. */
export function providersOf(config: Config, stores: Stores, onStop: OnStop): ChallengeProviders {
  const captcha = new Captcha();
  const proofOfWork = new ProofOfWork(config.FLASHGATE_PROOF_OF_WORK_TRIES);
  onStop(() => {
    captcha.stock.keep(0);
    proofOfWork.stock.keep(0);
    return captcha.endThread();
  });
  const providers: ChallengeProviders = {
    NONE: { isForPeople: false, createPuzzle: async () => ({ prompt: '' }), checkAnswer: async () => true },
    QUIZ: new Quiz(stores.db),
    CAPTCHA: captcha,
    PROOF_OF_WORK: proofOfWork,
  };
  for (const kind of HOSTED_KINDS) {
    const keys = keysOf(kind, config);
    if (!keys) continue;
    const provider = { ...keys, kind, verifyUrl: config[`FLASHGATE_${kind}_VERIFY_URL`] };
    providers[kind] = new HostedCaptcha(provider, stores, config.FLASHGATE_CHALLENGE_SECONDS * 1000);
  }
  return providers;
}
