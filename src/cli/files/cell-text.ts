// Escapes and unescapes cells, so that a spreadsheet neither runs text as a formula nor converts it to a number or date.
import { unpadded } from '../../api/identifiers.js';
import { Problem, quoted, storable } from './entries.js';

const FORMULA = /^[\s\p{Cc}\p{Cf}]*[=+\-@＝＋－＠]|^[\t\r]/u;
/** Up to 11 digits, a whole number is shown as it was written. */
const HARMLESS_NUMBER = /^[1-9]\d{0,10}$/;
const DATE_WORDS =
  /jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(tember|t)?|oct(ober)?|(nov|dec)(ember)?|[ap]m|[年月日]/gi;
const NUMBER_SIGNS = /^[\d\s.,:/()%+\-e\p{Sc}]+$/iu;

function needsApostrophe(text: string): boolean {
  const bare = text.replace(/^'+/, '');
  if (FORMULA.test(bare) || /^(true|false|#.*)$/i.test(bare)) return true;
  return /\d/.test(bare) && !HARMLESS_NUMBER.test(text) && NUMBER_SIGNS.test(bare.replace(DATE_WORDS, ''));
}

/** Returns the function that writes text for a file with this delimiter. */
export function textWriter(delimiter: string): (text: string | null | undefined) => string {
  // A spreadsheet that expects another delimiter starts a new cell at that character, even inside quotes.
  const others = ',;\t'.replace(delimiter, '');
  const innerFormula = new RegExp(`[${others}\\r\\n](?=[\\s"]*[=+\\-@＝＋－＠])`, 'g');
  return (text) => (text ? `${needsApostrophe(text) ? "'" : ''}${text.replace(innerFormula, "$&'")}` : '');
}

/** Like `textWriter`. An apostrophe that is part of an id gets another, since `readIdentifier` drops the first. */
export function identifierWriter(delimiter: string): (id: string) => string {
  const write = textWriter(delimiter);
  return (id) => (id.startsWith("'") && !needsApostrophe(id) ? `'${write(id)}` : write(id));
}

const SPREADSHEET_ERROR = /^#(N\/A|REF!|VALUE!|NAME\?|DIV\/0!|NUM!|NULL!|SPILL!|CALC!|ERROR!|#+)$/;
const ROUNDED_NUMBER = /^\d([.,]\d+)?E\+\d+$/;
const TEXT_FORMULA = /^="((?:[^"]|"")*)"$/;
const RETYPE = 'format its column as text and enter it again';

/** The value of a cell, without the marks that kept it as text. */
export function readCell(cell: string): string {
  if (SPREADSHEET_ERROR.test(cell))
    throw new Problem(`${quoted(cell)} is a spreadsheet's error, not a value`);
  if (ROUNDED_NUMBER.test(cell))
    throw new Problem(`${quoted(cell)} has lost digits in a spreadsheet; ${RETYPE}`);
  if (cell.startsWith("'") && needsApostrophe(cell)) return storable(cell.slice(1));
  return storable(TEXT_FORMULA.exec(cell)?.[1]?.replaceAll('""', '"') ?? cell);
}

/** Written as `'007` or `="007"`, so that no spreadsheet has changed it. */
export const isMarkedAsText = (cell: string): boolean => cell.startsWith("'") || TEXT_FORMULA.test(cell);

const MONTH = '(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)';
/** How an id looks after a spreadsheet or a data frame has converted it to another type. */
const DAMAGE: [shape: RegExp, cause: string][] = [
  [/^\d([.,]\d+[eE][+-]?|[eE]\+)\d+$/, 'has lost digits in a spreadsheet'],
  [
    /^\d+[.,]0+$|^[1-9]\d{0,2}([., '’\u00a0\u202f]\d{3})+(\.0+)?$/,
    'looks like an id that was formatted as a number',
  ],
  [
    new RegExp(`^(\\d\\d?-${MONTH}(-\\d+)?|${MONTH}-\\d\\d)$`),
    'looks like an id that was turned into a date',
  ],
  [/^(NaN|nan|NULL|null|None|undefined|<NA>|\\N)$/, 'stands for a missing value'],
];

export const damagedId = (id: string, cause: string): Problem =>
  new Problem(`${quoted(id)} ${cause}; ${RETYPE}, or write '${id} if it is right`);

/** Reads a buyer id or a SKU. A leading apostrophe is always dropped, because shops' exports put one before every id. */
export function readIdentifier(cell: string): string {
  const id = unpadded(cell.startsWith("'") ? storable(cell.slice(1)) : readCell(cell));
  if (/^'[^']+'$/.test(cell) && !needsApostrophe(cell))
    throw new Problem(`${quoted(cell)} is in single quotes; remove them, or use double quotes`);
  const damage = !isMarkedAsText(cell) && DAMAGE.find(([shape]) => shape.test(id));
  if (damage) throw damagedId(id, damage[1]);
  return id;
}
