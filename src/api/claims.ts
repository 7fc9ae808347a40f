// JWT issuers give claims different types. For example, Cognito writes every custom attribute as a string.

const TRUE = /^true$/i;
const FALSE = /^false$/i;
const EMPTY = /^(0|no|null|none|undefined|)$/i;
const DECIMAL_ZEROS = /(?<=^-?\d+)\.0+$/;

/** One spelling for values that differ only in type: `7`, `"7"` and `"7.0"`; `true`, `"True"` and `1`. */
export function canonicalValue(value: unknown): string {
  const text = String(value).trim();
  if (TRUE.test(text)) return '1';
  return FALSE.test(text) ? '0' : text.replace(DECIMAL_ZEROS, '');
}

/** A list may come as text: `["gold","vip"]` or `[gold, vip]`. */
function entriesOf(claim: unknown): unknown[] {
  const listed = typeof claim === 'string' ? /^\[(.*)\]$/s.exec(claim.trim())?.[1] : undefined;
  if (listed === undefined) return [claim].flat();
  try {
    return JSON.parse(`[${listed}]`);
  } catch {
    return listed.split(',');
  }
}

/** The canonical value of a claim, or of each entry if the claim is a list. Objects are left out. */
export const claimValues = (claim: unknown): string[] =>
  entriesOf(claim)
    .filter((value) => typeof value !== 'object')
    .map(canonicalValue);

/** Whether a claim is missing, false, 0 or empty, or lists only such values. */
export const isEmptyClaim = (claim: unknown): boolean =>
  entriesOf(claim).every((value) =>
    value && typeof value === 'object' ? Object.keys(value).length === 0 : EMPTY.test(canonicalValue(value)),
  );

export const isTrueClaim = (claim: unknown): boolean =>
  claim === true || (typeof claim === 'string' && TRUE.test(claim.trim()));
