import type { SaleTerms } from './sale-rules.js';
import { settingEntries } from './sale-settings.js';

/** The fields that stored digests cover, in their order. Never change this list. */
const FIRST_FIELDS =
  'title published hideCounts isRehearsal startsAt endsAt currency items limitPerBuyer checkout holdSeconds admission turnSeconds turnsPerSecond challenge allowProofOfWork presale questions minAnswerMs answerSpreadMs'.split(
    ' ',
  ) as (keyof SaleTerms)[];

/** What identifies a call of createSale. Newer settings count only if they differ from their default, so a retry matches after an upgrade. */
export function digestedTerms(terms: SaleTerms): object {
  const defaults = new Map<string, unknown>(
    settingEntries.map(([name, { defaultValue }]) => [name, defaultValue]),
  );
  const chosen = Object.entries(terms).filter(([name, value]) => value !== defaults.get(name));
  return Object.fromEntries([...FIRST_FIELDS.map((name) => [name, terms[name]]), ...chosen]);
}
