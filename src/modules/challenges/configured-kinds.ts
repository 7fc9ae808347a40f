import { ChallengeKind } from '../catalog/index.js';

export const HOSTED_KINDS = ['TURNSTILE', 'HCAPTCHA'] as const;
type HostedKind = (typeof HOSTED_KINDS)[number];

type Settings = Partial<Record<`FLASHGATE_${HostedKind}_${'SITE_KEY' | 'SECRET'}`, string>>;

export function keysOf(
  kind: HostedKind,
  settings: Settings,
): { siteKey: string; secret: string } | undefined {
  const [siteKey, secret] = [settings[`FLASHGATE_${kind}_SITE_KEY`], settings[`FLASHGATE_${kind}_SECRET`]];
  return siteKey && secret ? { siteKey, secret } : undefined;
}

/** The kinds of challenge that a sale may be given. */
export function configuredKinds(settings: Settings): string[] {
  const lacking: string[] = HOSTED_KINDS.filter((kind) => !keysOf(kind, settings));
  return Object.keys(ChallengeKind).filter((kind) => !lacking.includes(kind));
}
