import { isId, newBuyerId } from '../../api/input.js';
import { MAX_LISTED_BUYERS } from '../../modules/access/index.js';
import { damagedId, isMarkedAsText } from './cell-text.js';
import { Problem, quoted, readEach, validated } from './entries.js';
import { type Row, readTable } from './table.js';
import type { Reading } from './text-file.js';

const LAYOUT = {
  columns: { buyerId: { header: /^(buyer|(buyer|customer|user)id|买家id|用户id)$/, isRequired: true } },
  maxRows: MAX_LISTED_BUYERS,
};
const MAX_FOOTER_ROWS = 5;
/** A spreadsheet keeps this many digits of a number, and writes zeros for the rest. */
const KEPT_DIGITS = 15;
/** Real ids have this many trailing zeros in total in only one list of a thousand. */
const SUSPECT_ZEROS = 3;

const isNumber = (id: string): boolean => /^\d+$/.test(id);

/** What all ids of a list may have in common, and how many of them it takes to show that. */
const SHAPES: { fits(id: string): boolean; minIds: number }[] = [
  { fits: (id) => !/[\s：]/.test(id), minIds: 1 },
  { fits: isNumber, minIds: 2 },
  { fits: (id) => isId(id.toLowerCase()), minIds: 2 },
  { fits: (id) => id.includes('@'), minIds: 2 },
  { fits: (id) => /\d/.test(id), minIds: 5 },
];

/** The index of the first footer row, such as "Exported on 3 May". A footer is unlike all the ids above it. */
function footerStart(ids: string[]): number {
  const starts = SHAPES.flatMap(({ fits, minIds }) => {
    const start = ids.findIndex((id) => !fits(id));
    const footer = ids.slice(start);
    const isFooter =
      start >= minIds && footer.length <= Math.min(start, MAX_FOOTER_ROWS) && !footer.some(fits);
    return isFooter ? start : [];
  });
  const count = String(ids.length - 1);
  const endsInCount = ids.at(-1) === count && ids.slice(0, -1).every((id) => id.length > count.length + 1);
  return Math.min(...starts, endsInCount ? ids.length - 1 : ids.length);
}

/** One long number can end in zeros by chance, so all of them are judged together. */
function hasZeroedDigits(ids: string[]): boolean {
  const tails = ids
    .filter((id) => id.length > KEPT_DIGITS && isNumber(id))
    .map((id) => id.slice(KEPT_DIGITS));
  return tails.every((tail) => Number(tail) === 0) && tails.join('').length >= SUSPECT_ZEROS;
}

/** Rejects ids that look wrong only when they are compared with the rest of the list. */
function requirePlausible(rows: Row<'buyerId'>[], ids: string[]): void {
  const [footer, isZeroed] = [footerStart(ids), hasZeroedDigits(ids)];
  readEach(rows, (row, index) => {
    const id = ids[index] as string;
    if (isMarkedAsText(row.cell('buyerId'))) return;
    if (index >= footer)
      throw new Problem(
        `${quoted(id)} is unlike the ids above it; delete the row, or write '${id} if it is an id`,
      );
    if (isZeroed && id.length > KEPT_DIGITS && isNumber(id))
      throw damagedId(id, `has only zeros after its first ${KEPT_DIGITS} digits, as a spreadsheet leaves it`);
  });
}

export async function readPresaleTable(path: string, reading: Reading): Promise<string[]> {
  const rows = await readTable(path, LAYOUT, reading);
  const ids = readEach(rows, (row) => validated(newBuyerId, row.identifier('buyerId'), { '': 'buyerId' }));
  requirePlausible(rows, ids);
  return ids;
}
