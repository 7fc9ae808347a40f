// Keeps text as text in a spreadsheet, which would otherwise run it or rewrite it.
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
  return /\d/.test(bare) && !HARMLESS_NUMBER.test(bare) && NUMBER_SIGNS.test(bare.replace(DATE_WORDS, ''));
}

/** Returns the function that writes text for a file with this delimiter. */
export function textWriter(delimiter: string): (text: string | null | undefined) => string {
  // A spreadsheet that expects another delimiter starts a cell at each of those, quoted or not.
  const others = ',;\t'.replace(delimiter, '');
  const innerFormula = new RegExp(`[${others}\\r\\n](?=[\\s"]*[=+\\-@＝＋－＠])`, 'g');
  return (text) => (text ? `${needsApostrophe(text) ? "'" : ''}${text.replace(innerFormula, "$&'")}` : '');
}

const SPREADSHEET_ERROR = /^#(N\/A|REF!|VALUE!|NAME\?|DIV\/0!|NUM!|NULL!|#+)$/;
const ROUNDED_NUMBER = /^\d([.,]\d+)?E\+\d+$/;

/** What a cell says, without the marks that kept it as text. */
export function readCell(cell: string): string {
  if (SPREADSHEET_ERROR.test(cell))
    throw new Problem(`${quoted(cell)} is a spreadsheet's error, not a value`);
  if (ROUNDED_NUMBER.test(cell))
    throw new Problem(
      `${quoted(cell)} has lost digits in a spreadsheet; format its column as text and enter it again`,
    );
  if (cell.startsWith("'") && needsApostrophe(cell)) return storable(cell.slice(1));
  return storable(/^="([^"]*)"$/.exec(cell)?.[1] ?? cell);
}
