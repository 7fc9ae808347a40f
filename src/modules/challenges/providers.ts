import type { ChallengeKind } from '../catalog/sale-types.js';
import type { Config } from '../../infra/config.js';
import type { OnStop } from '../../infra/lifetime.js';
import type { Stores } from '../../infra/stores.js';
import { Captcha } from './captcha.js';
import { HOSTED_KINDS, keysOf } from './configured-kinds.js';
import { HostedCaptcha } from './hosted-captcha.js';
import { ProofOfWork } from './proof-of-work.js';
import type { Puzzle } from './challenge-provider.js';
import { PuzzleQuota } from './puzzle-quota.js';
import { Quiz } from './quiz.js';

export type Puzzles = Partial<Record<ChallengeKind, Puzzle>>;

/** Every kind of challenge that this configuration can deal. */
export function puzzlesOf(config: Config, stores: Stores, onStop: OnStop): Puzzles {
  const quota = new PuzzleQuota(stores);
  const captcha = new Captcha(quota);
  onStop(() => captcha.stop());
  const puzzles: Puzzles = {
    NONE: { isForPeople: false, pose: async () => ({ prompt: '' }), accepts: async () => true },
    QUIZ: new Quiz(stores.db),
    CAPTCHA: captcha,
    PROOF_OF_WORK: new ProofOfWork(config.FLASHGATE_PROOF_OF_WORK_TRIES, quota),
  };
  for (const kind of HOSTED_KINDS) {
    const keys = keysOf(kind, config);
    if (!keys) continue;
    const provider = { ...keys, kind, verifyUrl: config[`FLASHGATE_${kind}_VERIFY_URL`] };
    puzzles[kind] = new HostedCaptcha(provider, stores, config.FLASHGATE_CHALLENGE_SECONDS * 1000);
  }
  return puzzles;
}
