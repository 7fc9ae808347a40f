import { z } from 'zod';
import { badInput } from './errors.js';
import { unpadded } from './identifiers.js';

export const MAX_INT = 2 ** 31 - 1;

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** Check an id before it reaches Postgres, where a malformed UUID would fail the whole statement. */
export const isId = (text: string): boolean => UUID.test(text);

/** Postgres cannot store a NUL, and would store half a surrogate pair as another character. */
export const isStorable = (text: string): boolean => !text.includes('\0') && text.isWellFormed();

const pathText = (path: PropertyKey[]): string =>
  path
    .map((key, index) => (typeof key === 'number' ? `[${key}]` : `${index ? '.' : ''}${String(key)}`))
    .join('');

function findUnstorable(value: unknown): PropertyKey[] | undefined {
  if (typeof value === 'string') return isStorable(value) ? undefined : [];
  if (typeof value !== 'object') return undefined;
  for (const key in value) {
    const path = findUnstorable((value as Record<string, unknown>)[key]);
    if (path) return [Array.isArray(value) ? Number(key) : key, ...path];
  }
}

/** Runs on the arguments of every root field, so resolvers do not need this check. */
export function requireStorable(args: object): void {
  const path = findUnstorable(args);
  if (path) throw badInput(pathText(path), 'must not contain a NUL or an unpaired surrogate');
}

/** Checks the argument `name` against `rule`, and names the first field that breaks it. */
export function checked<T>(name: string, rule: z.ZodType<T>, value: unknown): T {
  const result = rule.safeParse(value);
  if (result.success) return result.data;
  const [issue] = result.error.issues as [z.core.$ZodIssue];
  // GraphQL has checked the types, so a wrong one can only be an explicit null.
  const problem = /^invalid_(type|value)$/.test(issue.code) ? 'must not be null' : issue.message;
  throw badInput(pathText([name, ...issue.path]), problem);
}

export const text = (maxLength: number): z.ZodString =>
  z.string().max(maxLength, `must have at most ${maxLength} characters`);

export const filledText = (maxLength: number): z.ZodString =>
  text(maxLength).regex(/\S/, 'must not be blank');

export function whole(min: number, max: number): z.ZodNumber {
  const error = `must be from ${min} to ${max}`;
  return z.number().min(min, error).max(max, error);
}

export function listOf<T extends z.ZodType>(entry: T, min: number, max: number): z.ZodArray<T> {
  const error = `must have ${min} to ${max} entries`;
  return z.array(entry).min(min, error).max(max, error);
}

/** A check for lists, that no two entries have the same `field`. */
export const distinctBy =
  <Field extends string>(field: Field) =>
  (entries: Record<Field, string>[], context: z.RefinementCtx): void => {
    const seen = new Set<string>();
    entries.forEach((entry, index) => {
      if (seen.has(entry[field]))
        context.addIssue({ code: 'custom', path: [index, field], message: 'appears twice' });
      seen.add(entry[field]);
    });
  };

export const idempotencyKey = filledText(200);

/** A code from a standard's list. It is read in any case, and comes out in capitals. */
export const isoCode = (isKnown: (code: string) => boolean, error: string): z.ZodString =>
  z
    .string()
    .trim()
    .regex(/^[a-z]+$/i, error)
    .toUpperCase()
    .refine(isKnown, error);

const CURRENCIES = new Set(Intl.supportedValuesOf('currency'));
export const currency = isoCode((code) => CURRENCIES.has(code), 'must be an ISO 4217 code, such as USD');

/** A name that is typed by hand, such as a SKU. Its padding is dropped. */
export const identifier = (maxLength: number): z.ZodType<string> =>
  z.string().overwrite(unpadded).pipe(filledText(maxLength));

/** For looking a buyer up. It allows padding, since wallets and orders may be stored under such an id. */
export const buyerId = z
  .string('must be a string, or a whole number below 2^53')
  .refine((id) => id.length > 0 && id.length <= 255 && isStorable(id), 'must have 1 to 255 characters');

/** For storing an id. Padding is refused, because removing it could give one account the wallet of another. */
export const newBuyerId = buyerId.refine(
  (id) => id === unpadded(id),
  'must not start or end with a space or an invisible character',
);

export const isBuyerId = (value: unknown): value is string => newBuyerId.safeParse(value).success;
