import { truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'csv-stringify/sync';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { identifierWriter, readCell, readIdentifier, textWriter } from '../../src/cli/files/cell-text.ts';
import { readItemTable } from '../../src/cli/files/item-rows.ts';
import { readPresaleTable } from '../../src/cli/files/presale-rows.ts';
import { readQuestionTable } from '../../src/cli/files/question-rows.ts';
import { SetupError } from '../../src/infra/errors.ts';
import { scratchFolder } from '../support/scratch.ts';

function saved(content) {
  const path = join(scratchFolder(), 'sheet.csv');
  writeFileSync(path, content);
  return path;
}

async function itemsOf(content, reading) {
  const rows = await readItemTable(saved(content), 'EUR', { encoding: 'utf-8', note() {}, ...reading });
  return rows.map(({ sku, label, price, stock, product }) => [sku, label, price, stock, product.name]);
}

const CLEAN = 'sku,product,label,price,stock\n007,Café’s mug,,12.90,1000\nB-2,"Tee, ""red""",M,1299.00,5\n';
const ITEMS = [
  ['007', null, 1290, 1000, 'Café’s mug'],
  ['B-2', 'M', 129_900, 5, 'Tee, "red"'],
];

it.each([
  ['a clean file', CLEAN],
  ['a byte order mark and CRLF', `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`],
  ['mixed line ends', CLEAN.replace('\n', '\r').replace('\n', '\r\n')],
  [
    'a title, blank rows and a repeated header',
    `Stock; price, by SKU\n,,,,\n${CLEAN.replace('\nB', '\n\n,,,,\nsku,product,label,price,stock\nB')}\n\n`,
  ],
  [
    'semicolons and decimal commas',
    'sep=;\nSKU;Product Name;Size;Price (EUR);Qty\n007;Café’s mug;;12,9;1.000\nB-2;"Tee, ""red""";M;1.299,00 €;5\n',
  ],
  [
    'tabs and an empty first column',
    '\tsku\tproduct\tlabel\tprice\tstock\n\t007\tCafé’s mug\t\t12,90\t1000\n\tB-2\t"Tee, ""red"""\tM\t1299\t5\n',
  ],
  [
    'padding, and cells kept as text',
    'sku , product, label, price, stock\n\'007 , Café’s mug, , 12.90, "1,000"\n"=""B-2""", "Tee, ""red""" , M, 1299, 5.00\n',
  ],
])('reads the same items from %s', async (_name, content) => {
  expect(await itemsOf(content)).toEqual(ITEMS);
});

it('reads another encoding only when it is named', async () => {
  const windows = Buffer.from(CLEAN.replace('’', '\x92'), 'latin1');
  await expect(itemsOf(windows)).rejects.toThrow(/not utf-8 text.*--encoding/);
  expect(await itemsOf(windows, { encoding: 'windows-1252' })).toEqual(ITEMS);
  expect(await itemsOf(Buffer.from(`\ufeff${CLEAN}`, 'utf16le'), { encoding: 'utf-16' })).toEqual(ITEMS);
});

it('says which columns it ignores', async () => {
  const notes = [];
  await itemsOf(CLEAN.replace('label', 'lable'), { note: (text) => notes.push(text) });
  expect(notes).toEqual([expect.stringContaining('ignoring the columns "lable"')]);
});

const HEADER = 'sku,product,price,stock\n';

it.each([
  [`Title\n\n${HEADER}A,"Two\nlines",5,1\nB,Mug,"1,299",1`, /row 5: price "1,299" could be 1299 or 1.299/],
  [`${HEADER}A,Mug,12.90,1.000`, /row 2: stock "1.000" could be 1000 or 1;/],
  [`${HEADER}A,Mug,12,90,7`, /row 2: "7" is under no header/],
  ['sku,product,price,stock,label\nA,Mug,12,90,7,', /row 2: it has more cells than the header/],
  [`${HEADER}A,Mug,5,1\nTotal,,5,1`, /row 3: this looks like a row of totals/],
  [`${HEADER}A,Mug,5,1\nA,Mug,5,1`, /row 3: sku "A" is also in .*row 2/],
  [
    `${HEADER}A,Mug,,1\nB,Mug,5,1.5\n,Mug,5,1`,
    /row 2: price is missing.\n.*row 3: stock "1.5" is not a whole number.\n.*row 4: sku must not be blank/,
  ],
  [`${HEADER}4.00638E+12,Mug,5,1`, /row 2: "4.00638E\+12" has lost digits/],
  [`${HEADER}1042.0,Mug,5,1`, /row 2: "1042.0" looks like an id that was formatted as a number/],
  [`${HEADER}A,#N/A,5,1`, /row 2: "#N\/A" is a spreadsheet's error/],
  [`${HEADER}A,M\0g,5,1`, /row 2: .* has a NUL/],
  [`${HEADER}A,Mug,5,1\nB,"Mug,5,1\nC,Mug,5,1`, /row 3: a quote is out of place/],
  ['sku,product,price,stock,currency\nA,Mug,5,1,USD', /row 2: currency "USD" is not the sale's, EUR/],
  ['sku,product,price,stock,image\nA,Mug,5,1,javascript:1', /row 2: imageUrl must be an http/],
  ['sku,product,price,stock,description\nA,Mug,5,1,Red\nB,Mug,5,1,Blue', /row 3: description differs/],
  ['sku,product,Price (USD),stock\nA,Mug,5,1', /row 1: the header has no column for: price/],
  ['sku,product,price,stock,qty\nA,Mug,5,1,2', /row 1: .*more than one column for stock/],
  ['A,Mug,5,1', /no header row. It needs one with: sku, price, stock/],
  [HEADER, /no rows under its header/],
  [HEADER + 'A,Mug,5,1\n'.repeat(101), /more than 100 rows/],
])('names the row and the cause for bad items %#', async (content, message) => {
  await expect(itemsOf(content)).rejects.toThrow(message);
});

it('refuses a file that is too large without reading it', async () => {
  const path = saved(Buffer.from([0xff]));
  truncateSync(path, 129e6);
  await expect(readItemTable(path, 'EUR', { encoding: 'utf-8' })).rejects.toThrow('larger than 128 MB');
});

it('reads answers and choices from one cell or from several columns', async () => {
  const read = (content) => readQuestionTable(saved(content), { encoding: 'utf-8' });
  const questions = [
    { prompt: 'Legs of a spider?', answers: ['8', '八'], choices: [] },
    { prompt: 'A fruit?', answers: ['Pear'], choices: ['Pear', 'Pen'] },
  ];
  expect(await read('question,answers,choices\nLegs of a spider?,8 | 八,\nA fruit?,Pear,Pear|Pen')).toEqual(
    questions,
  );
  expect(
    await read(
      'Question;Answer 1;Answer 2;Choice A;Choice B\nLegs of a spider?;8;八\nA fruit?;Pear;;Pear;Pen',
    ),
  ).toEqual(questions);
  await expect(read('question,answer,choices\nA fruit?,A,Pear|Pen')).rejects.toThrow(
    'row 2: answers must include one of the choices',
  );
});

it.each([
  'Question,Answer 1,Answer 2,Correct answer',
  'Question,Answer 1,Answer 2,Correct answer(s)',
  '题目,答案1,答案2,正确答案',
])('takes no choice for a right answer under %s', async (header) => {
  const path = saved(`${header}\nA fruit?,Pear,Pen,Pear`);
  await expect(readQuestionTable(path, { encoding: 'utf-8', note() {} })).rejects.toThrow(
    /row 1: .*name them Choice 1/,
  );
});

const idsOf = (lines) => readPresaleTable(saved(`Buyer ID\n${lines.join('\n')}`), { encoding: 'utf-8' });

it.each([
  [
    ["'712345", "'cus_9", '="007"', '\u200e42 ', "''t"],
    ['712345', 'cus_9', '007', '42', "'t"],
  ],
  [
    ["'1042.0", '1e5', 'auth0|12'],
    ['1042.0', '1e5', 'auth0|12'],
  ],
  [
    ['1001', '1002', "'guest"],
    ['1001', '1002', 'guest'],
  ],
  [['1', '3', '2']],
  [['a b', 'c', 'd e']],
  [['1234567890123456000', '1234567890123456789']],
])('reads the ids %j', async (lines, ids = lines) => {
  expect(await idsOf(lines)).toEqual(ids);
});

it.each([
  [['1041', '1042.0'], /row 3: "1042.0" looks like an id that was formatted as a number/],
  [['1.2345678901234568e+18'], /row 2: .* has lost digits/],
  [['1.2345678901234568E18'], /row 2: .* has lost digits/],
  [['7', '1234567890123450000'], /row 3: .* only zeros after its first 15 digits/],
  [['"712,345"'], /row 2: .* formatted as a number/],
  [['712.345'], /row 2: .* formatted as a number/],
  [['1-Mar'], /row 2: .* turned into a date/],
  [['nan', '7'], /row 2: "nan" stands for a missing value/],
  [["'712345'"], /row 2: .* is in single quotes/],
  [['ann', 'bo', '', 'Exported on 3 May'], /row 5: "Exported on 3 May" is unlike the ids above it/],
  [["'1001", "'1002", 'END', '(2 rows)'], /row 4: "END" is unlike.*\n.*row 5/],
  [['a@shop.example', 'b@shop.example', '2030-05-03'], /row 4: .* is unlike/],
  [['1001', '1002', '2'], /row 4: "2" is unlike/],
])('names the row for the ids %j', async (lines, message) => {
  await expect(idsOf(lines)).rejects.toThrow(message);
});

const FUZZ = { seed: 1, numRuns: 400 };
const textOf = (units, maxLength = 8) =>
  fc.string({ unit: fc.constantFrom(...units), minLength: 1, maxLength });
const CELL_UNITS = [..."0017''\"=+-@#.,;eE aé八", 'Mar', 'true', 'N/A'];

it('reads back any text or id that it exports', () => {
  // A formula after a delimiter gets an apostrophe that is not taken off again.
  const cells = textOf(CELL_UNITS).filter((text) => text === text.trim() && !/;[\s"]*[=+\-@]/.test(text));
  fc.assert(
    fc.property(cells, (text) => {
      expect(readCell(textWriter(',')(text))).toBe(text);
      expect(readIdentifier(identifierWriter(',')(text))).toBe(text);
    }),
    { ...FUZZ, numRuns: 20_000 },
  );
});

it('reads the same items however the header is spelt and the file is laid out', async () => {
  const spelt = (name) =>
    fc
      .tuple(
        fc.constantFrom('', ' ', '\u200b', '*'),
        fc.mixedCase(fc.constant(name)),
        fc.constantFrom('', ':', '\u00a0'),
      )
      .map((parts) => parts.join(''));
  const names = ['sku', 'product name', 'label', 'unit_price', 'qty'];
  const layouts = fc.record({
    header: fc.tuple(...names.map(spelt)),
    order: fc.shuffledSubarray([0, 1, 2, 3, 4], { minLength: 5 }),
    above: fc.array(fc.array(textOf([...'ab ,;"\n']), { maxLength: 3 }), { maxLength: 3 }),
    label: textOf([...'a1,;|\t"\n =', ',="7",']).map((text) => `x${text}x`),
    format: fc.record({
      delimiter: fc.constantFrom(',', ';', '\t', '|'),
      record_delimiter: fc.constantFrom('\n', '\r\n', '\r'),
      quoted: fc.boolean(),
      bom: fc.boolean(),
    }),
  });
  await fc.assert(
    fc.asyncProperty(layouts, async ({ header, order, above, label, format }) => {
      const rows = [header, ["'7", 'Mug', label, '12,90', '3']].map((row) =>
        order.map((index) => row[index]),
      );
      const content = stringify([...above, ...rows], { ...format, quoted_match: /\n/ });
      expect(await itemsOf(content)).toEqual([['7', label, 1290, 3, 'Mug']]);
    }),
    FUZZ,
  );
});

it('gives items or a message that names the file, whatever is spliced into it', async () => {
  const splices = fc.array(
    fc.tuple(fc.nat(CLEAN.length), fc.nat(3), textOf([...CELL_UNITS, ...'\0\n\r\t|'], 3)),
    {
      maxLength: 3,
    },
  );
  await fc.assert(
    fc.asyncProperty(splices, async (edits) => {
      const path = saved(
        edits.reduce((text, [at, cut, put]) => text.slice(0, at) + put + text.slice(at + cut), CLEAN),
      );
      const result = await readItemTable(path, 'EUR', { encoding: 'utf-8', note() {} }).catch(
        (error) => error,
      );
      if (result instanceof SetupError) return void expect(result.message).toContain(path);
      for (const { sku, price, stock } of result)
        expect([sku === sku.trim(), Number.isSafeInteger(price), Number.isSafeInteger(stock)]).toEqual([
          true,
          true,
          true,
        ]);
    }),
    FUZZ,
  );
});
