export { ChallengeQuota } from './challenge-quota.js';
export { ChallengeResolver } from './challenge-resolver.js';
export { answeredRules, ChallengeVerifier } from './challenge-verifier.js';
export { type ChallengeSubject, Challenges, type CheckedAnswer } from './challenges.js';
export { configuredKinds } from './configured-kinds.js';
export { providersOf } from './providers.js';
export { type ChallengeGuard, TokenChallengeIssuer } from './token-challenges.js';
export { WrongAnswers } from './wrong-answers.js';
