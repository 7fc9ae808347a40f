import { CsvError, parse } from 'csv-parse/sync';
import { unpadded } from '../../api/identifiers.js';
import { SetupError } from '../../infra/errors.js';
import { readCell, readIdentifier } from './cell-text.js';
import { type Placed, Problem, quoted } from './entries.js';
import { type Reading, readText } from './text-file.js';

const DELIMITERS = [',', ';', '\t', '|'];
const MAX_HEADER_ROW = 50;
const TOTALS = /^((grand |sub)?totals?|sum|summe|合计|总计):?$/i;
const CSV = { record_delimiter: ['\r\n', '\n', '\r'], relax_column_count: true, max_record_size: 100_000 };

export interface Column {
  /** Matches its header, in lower case and without spaces or punctuation. */
  header: RegExp;
  isRequired?: boolean;
  /** Whether several columns may hold its values, such as "Answer 1" and "Answer 2". */
  repeats?: boolean;
  /** Why the headers that matched cannot be read together, if so. */
  findProblem?(headers: string[]): string | undefined;
}

export interface Layout<Name extends string> {
  columns: Record<Name, Column>;
  maxRows: number;
}

interface Header<Name extends string> {
  path: string;
  row: number;
  delimiter: string;
  cells: string[];
  /** The name of the column at each index. */
  names: (Name | undefined)[];
}

/** Named text, from a row or from an entry in a sale file. */
export interface Fields<Name extends string> extends Placed {
  /** Undefined where there is no such column, and empty for an empty cell. */
  text(name: Name): string | undefined;
  /** The same for a buyer id or a SKU, in a column that is required. */
  identifier(name: Name): string;
}

export class Row<Name extends string> implements Fields<Name> {
  constructor(
    private readonly header: Header<Name>,
    /** As a spreadsheet counts: from 1, blank rows too. */
    private readonly number: number,
    private readonly cells: string[],
  ) {}

  get place(): string {
    return `${this.header.path}, row ${this.number}`;
  }

  text(name: Name): string | undefined {
    return this.texts(name)[0];
  }

  texts(name: Name): string[] {
    this.requireData();
    return this.header.names.flatMap((found, index) =>
      found === name ? readCell(this.cells[index] ?? '') : [],
    );
  }

  identifier(name: Name): string {
    this.requireData();
    return readIdentifier(this.cell(name));
  }

  /** As it was written, with any marks that keep it as text. */
  cell(name: Name): string {
    return this.cells[this.header.names.indexOf(name)] ?? '';
  }

  private requireData(): void {
    const { cells, header } = this;
    if (TOTALS.test(cells.find(Boolean) ?? ''))
      throw new Problem('this looks like a row of totals; delete it');
    const advice = `a cell with ${quoted(header.delimiter)} in it needs quotes`;
    const stray = cells.slice(header.cells.findLastIndex(Boolean) + 1).find(Boolean);
    if (stray) throw new Problem(`${quoted(stray)} is under no header; ${advice}`);
    // The comma in 12,90 shifts every later cell. If the last cell is empty, only the number of cells shows this.
    if (cells.length > header.cells.length && /(^|,)\d+,\d{1,3}(,|$)/.test(cells.join(header.delimiter)))
      throw new Problem(`it has more cells than the header; ${advice}`);
  }
}

const normalisedHeader = (header: string): string =>
  header
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[\s\p{P}\p{Cf}]/gu, '');

/** The row, and the delimiter, with which the fewest required columns are missing. */
function findHeader<Name extends string>(
  path: string,
  text: string,
  { columns }: Layout<Name>,
): Header<Name> {
  const all = Object.keys(columns) as Name[];
  const required = all.filter((name) => columns[name].isRequired);
  const top = text.slice(0, CSV.max_record_size / 4);
  const candidates = DELIMITERS.flatMap((delimiter) =>
    parse(top, {
      ...CSV,
      delimiter,
      to: MAX_HEADER_ROW,
      relax_quotes: true,
      skip_records_with_error: true,
    }).map((record, index): Header<Name> => {
      const cells = record.map(unpadded);
      const names = cells.map((cell) =>
        all.find((name) => columns[name].header.test(normalisedHeader(cell))),
      );
      return { path, row: index + 1, delimiter, cells, names };
    }),
  );
  const missingFrom = ({ names }: Header<Name>): Name[] => required.filter((name) => !names.includes(name));
  const [best] = candidates.sort((a, b) => missingFrom(a).length - missingFrom(b).length || a.row - b.row);
  if (!best?.names.some(Boolean))
    throw new SetupError(`${path} has no header row. It needs one with: ${required.join(', ')}.`);
  const place = `${path}, row ${best.row}`;
  if (missingFrom(best).length > 0)
    throw new SetupError(`${place}: the header has no column for: ${missingFrom(best).join(', ')}.`);
  const twice = best.names.find(
    (name, index) => name && !columns[name].repeats && best.names.indexOf(name) < index,
  );
  if (twice) throw new SetupError(`${place}: the header has more than one column for ${twice}.`);
  for (const name of all) {
    const headers = best.cells.filter((_cell, index) => best.names[index] === name).map(normalisedHeader);
    const problem = columns[name].findProblem?.(headers);
    if (problem) throw new SetupError(`${place}: ${problem}.`);
  }
  return best;
}

/** Adds quotes around cells such as `="007"`, which some exports write although it is not valid CSV. No valid cell matches. */
function quoteTextFormulas(text: string, delimiter: string): string {
  const edge = `${delimiter}\\r\\n`;
  return text.replace(new RegExp(`(?<![^${edge}])="(?! )([^"${edge}]+)"(?![^${edge}])`, 'g'), '"=""$1"""');
}

/** The rows of a CSV file that are under its header and not blank. */
export async function readTable<Name extends string>(
  path: string,
  layout: Layout<Name>,
  reading: Reading,
): Promise<Row<Name>[]> {
  const text = await readText(path, reading);
  const header = findHeader(path, text, layout);
  const ignored = header.cells.filter((cell, index) => cell && !header.names[index]);
  if (ignored.length > 0) reading.note(`${path}: ignoring the columns ${ignored.map(quoted).join(', ')}.`);

  const rows: Row<Name>[] = [];
  let number = 0;
  const take = (record: string[]): null => {
    const cells = record.map(unpadded);
    const repeatsHeader = header.cells.every((cell, index) => cell === cells[index]);
    if (++number > header.row && cells.some(Boolean) && !repeatsHeader)
      rows.push(new Row(header, number, cells));
    if (rows.length > layout.maxRows)
      throw new SetupError(`${path} has more than ${layout.maxRows.toLocaleString('en')} rows.`);
    return null;
  };
  try {
    parse(quoteTextFormulas(text, header.delimiter), {
      ...CSV,
      delimiter: header.delimiter,
      trim: true,
      on_record: take,
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw new SetupError(
      `${path}, row ${number + 1}: ${
        error.code === 'CSV_MAX_RECORD_SIZE'
          ? `it has more than ${CSV.max_record_size} characters, or a quote that is never closed`
          : 'a quote is out of place; a cell with " in it needs quotes around it, and each " doubled'
      }.`,
    );
  }
  if (rows.length === 0) throw new SetupError(`${path} has no rows under its header.`);
  return rows;
}
