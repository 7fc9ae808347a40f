import { dirname, isAbsolute, join } from 'node:path';
import {
  coerceInputValue,
  type GraphQLInputObjectType,
  type GraphQLType,
  getNullableType,
  isEnumType,
  isInputObjectType,
  isListType,
} from 'graphql';
import { parseDocument, visit } from 'yaml';
import { z } from 'zod';
import { checked, currency as currencyRule, listOf, requireStorable } from '../../api/input.js';
import { decimalsOf } from '../../client/amounts.js';
import { SetupError } from '../../infra/errors.js';
import { MAX_ITEMS, type SaleInput } from '../../modules/catalog/index.js';
import { Problem, quoted, readEach } from './entries.js';
import { ITEM_FIELDS, type ItemField, type ItemRow, readItemRows, readItemTable } from './item-rows.js';
import { asInput, readQuestionTable } from './question-rows.js';
import type { Fields } from './table.js';
import { type Reading, readText } from './text-file.js';

const MAX_CHARACTERS = 2_000_000;

export interface SaleFile {
  path: string;
  /** Identifies the sale, so that a second run of the same file creates nothing. */
  key: string;
  settings: Omit<SaleInput, 'items'>;
  items: ItemRow[];
}

const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Every value stays the text that was written, so that the SKU 007 is not 7. JSON is YAML too. */
function parseAsText(path: string, text: string): Record<string, unknown> {
  if (text.length > MAX_CHARACTERS)
    throw new SetupError(`${path} has over 2,000,000 characters. Move its questions to a CSV file.`);
  const document = parseDocument(text, { merge: true });
  visit(document, {
    Scalar(_key, node) {
      if (typeof node.value === 'number' || typeof node.value === 'boolean') node.value = node.source;
    },
  });
  let content: unknown;
  try {
    if (document.errors[0]) throw document.errors[0];
    content = document.toJS();
    // An alias can make a list its own member.
    JSON.stringify(content);
  } catch (error) {
    throw new SetupError(`${path}: ${(error as Error).message.trimEnd()}`);
  }
  if (!isMap(content))
    throw new SetupError(`${path} must be one sale, in JSON or YAML, with its title and items.`);
  return content;
}

/** Converts text to the type that the schema expects. A value that does not fit is left for the schema to reject. */
function typed(value: unknown, wanted: GraphQLType | undefined): unknown {
  const type = getNullableType(wanted);
  if (isListType(type) && Array.isArray(value)) return value.map((entry) => typed(entry, type.ofType));
  if (isInputObjectType(type) && isMap(value)) {
    const fields = type.getFields();
    return Object.fromEntries(
      Object.entries(value).map(([name, inner]) => [name, typed(inner, fields[name]?.type)]),
    );
  }
  if (typeof value !== 'string') return value;
  if (String(type) === 'DateTime')
    return value.replace(/[ T](\d\d:\d\d)(:[\d.]+)? ?/, (_, time, seconds = ':00') => `T${time}${seconds}`);
  if (isEnumType(type)) return value.toUpperCase();
  if (/^(Int|Float)$/.test(String(type)) && /^-?\d+(\.\d\d?)?$/.test(value)) return Number(value);
  if (String(type) === 'Boolean' && /^(true|yes|false|no)$/i.test(value)) return /^[ty]/i.test(value);
  return value;
}

function settingsOf(path: string, given: object, saleInput: GraphQLInputObjectType): SaleFile['settings'] {
  const problems: string[] = [];
  const input = coerceInputValue(
    typed({ ...given, items: [] }, saleInput),
    saleInput,
    (at, _value, error) => {
      const field = at.map((key) => (typeof key === 'number' ? key + 1 : key)).join(' ');
      problems.push(`${path}${field && `, ${field}`}: ${error.message}`);
    },
  ) as SaleInput;
  if (problems.length > 0) throw new SetupError(problems.slice(0, 20).join('\n'));
  return { ...input, currency: checked('input.currency', currencyRule, input.currency) };
}

function itemFields(place: string, entry: unknown, currency: string): Fields<ItemField> {
  if (!isMap(entry)) throw new Problem('it must have a sku, a product, a price and a stock');
  for (const [name, value] of Object.entries(entry)) {
    if (!(ITEM_FIELDS as string[]).includes(name))
      throw new Problem(`${quoted(name)} is not one of ${ITEM_FIELDS.join(', ')}`);
    if (typeof value === 'object' && value !== null) throw new Problem(`${name} must be a single value`);
  }
  const text = (name: ItemField): string | undefined => (entry[name] as string | null | undefined)?.trim();
  // The API counts in minor units, and its examples look much like a sale file.
  if (decimalsOf(currency) > 0 && /^0*[1-9]\d*$/.test(text('price') ?? '')) {
    const decimals = '0'.repeat(decimalsOf(currency));
    throw new Problem(
      `price ${text('price')} could be whole ${currency} or minor units; write it with decimals, as in ${text('price')}.${decimals}`,
    );
  }
  return { place, text, identifier: (name) => text(name) ?? '' };
}

/** `saleInput` is the API's own type, which gives the fields and their defaults. */
export async function readSaleFile(
  path: string,
  saleInput: GraphQLInputObjectType,
  reading: Reading,
): Promise<SaleFile> {
  const content = parseAsText(path, await readText(path, reading));
  requireStorable(content);
  const beside = (other: string): string => (isAbsolute(other) ? other : join(dirname(path), other));
  const { key, items, ...given } = content;
  if (typeof given.questions === 'string')
    given.questions = (await readQuestionTable(beside(given.questions), reading)).map(asInput);
  const settings = settingsOf(path, given, saleInput);
  const { title, currency } = settings;
  const file = { path, settings, key: JSON.stringify(key ?? title) };

  if (typeof items === 'string')
    return { ...file, items: await readItemTable(beside(items), currency, reading) };
  if (!Array.isArray(items))
    throw new SetupError(`${path}: items must be a list, or the name of a CSV file.`);
  checked('input.items', listOf(z.unknown(), 1, MAX_ITEMS), items);
  const entries = items.map((entry: unknown, index) => ({ entry, place: `${path}, item ${index + 1}` }));
  const rows = readEach(entries, ({ place, entry }) => itemFields(place, entry, currency));
  return { ...file, items: readItemRows(rows, currency) };
}
