import { type Command, Option } from 'commander';
import type { ExportFlags, ImportFlags, ImportKind } from './files.js';

const IMPORTS: Record<ImportKind, string> = {
  items: "add or update a sale's items, matched by SKU",
  questions: "add or update a sale's quiz questions, matched by their text",
  presale: "add buyers to a presale's list",
};

const files = () => import('./files.js');

const withDemoOption = (command: Command): Command =>
  command.option('--demo', "use the demo's embedded database");

const withReadOptions = (command: Command): Command =>
  withDemoOption(command)
    .option('--dry-run', 'check everything and say what would change, but change nothing')
    .option('--encoding <name>', "the file's encoding, such as windows-1252, gb18030 or utf-16", 'utf-8');

/** The commands that read and write files. They work on Postgres itself, so no node has to be running. */
export function addFileCommands(program: Command): void {
  const sale = program.command('sale').description('create a sale from a file');
  withReadOptions(sale.command('create'))
    .description('create a sale and its products, and print its id; safe to run twice')
    .argument('<file>', 'JSON or YAML')
    .action(async (file: string, flags: ImportFlags) => (await files()).createSaleFrom(file, flags));

  const imports = program.command('import').description('import items, questions or a presale list from CSV');
  for (const [kind, description] of Object.entries(IMPORTS) as [ImportKind, string][]) {
    withReadOptions(imports.command(kind))
      .description(`${description}; all rows or none, and safe to run twice`)
      .argument('<saleId>', "the sale's id")
      .argument('<file>', 'CSV with a header row')
      .option('--replace', 'also remove what the file does not have')
      .action(async (saleId: string, file: string, flags: ImportFlags) =>
        (await files()).importFile(kind, saleId, file, flags),
      );
  }

  const exports = program.command('export').description('write orders as CSV');
  withDemoOption(exports.command('orders'))
    .description("write a sale's orders as CSV for a spreadsheet, a row for each order line")
    .argument('<saleId>', "the sale's id")
    .option('-o, --output <file>', 'write this file, whole or not at all, instead of standard output')
    .addOption(
      new Option('--status <status>', 'only orders in this state').choices([
        'HELD',
        'PAID',
        'EXPIRED',
        'CANCELLED',
        'REFUNDED',
      ]),
    )
    .option('--semicolons', 'for spreadsheets that write 12,90: semicolons between cells, and decimal commas')
    .action(async (saleId: string, flags: ExportFlags) => (await files()).exportOrders(saleId, flags));
}
