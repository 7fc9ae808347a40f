import 'reflect-metadata';
import type { GraphQLInputObjectType } from 'graphql';
import { unpadded } from '../../api/identifiers.js';
import { isId } from '../../api/input.js';
import { SetupError } from '../../infra/errors.js';
import type { Db } from '../../infra/postgres/database.js';
import { readSales, type SaleRecord } from '../../modules/catalog/index.js';
import { configuredKinds } from '../../modules/challenges/index.js';
import { withDatabase } from '../with-database.js';
import { createSale } from './create-sale.js';
import { quoted } from './entries.js';
import { type ExportOptions, ordersCsv } from './export-orders.js';
import { describeItem, importItems, termsOf } from './import-items.js';
import { importPresale } from './import-presale.js';
import { importQuestions } from './import-questions.js';
import { readSaleFile } from './sale-file.js';
import { rethrowAsFileError, SaleWriter } from './sale-writer.js';
import { writeOutput } from './write-output.js';

const IMPORTS = { items: importItems, questions: importQuestions, presale: importPresale };
const DRY_RUN = 'This was a dry run, and nothing was changed.';

export type ImportKind = keyof typeof IMPORTS;

export interface ImportFlags {
  demo?: boolean;
  dryRun?: boolean;
  replace?: boolean;
  encoding: string;
}

export interface ExportFlags extends ExportOptions {
  demo?: boolean;
  output?: string;
}

const note = (text: string): void => console.error(text);

function writerOn(db: Db, { dryRun = false }: ImportFlags): SaleWriter {
  return new SaleWriter(db, configuredKinds(process.env), dryRun);
}

async function findSale(db: Db, typedId: string): Promise<SaleRecord> {
  const saleId = unpadded(typedId).toLowerCase();
  const sale = (await readSales(db, [saleId].filter(isId))).get(saleId);
  if (!sale) throw new SetupError(`There is no sale ${saleId}.`);
  return sale;
}

/** Standard output gets the id alone, for a script to keep. */
export async function createSaleFrom(path: string, flags: ImportFlags): Promise<void> {
  const { createSchema } = await import('../../resolvers.js');
  const saleInput = createSchema().getType('SaleInput') as GraphQLInputObjectType;
  const file = await readSaleFile(path, saleInput, { ...flags, note }).catch(rethrowAsFileError(path));
  await withDatabase(flags, async (db) => {
    const { sale, isNew } = await createSale(writerOn(db, flags), file);
    const [from, to] = [sale.startsAtMs, sale.endsAtMs].map((ms) => new Date(ms).toISOString());
    note(`${sale.published ? 'Sale' : 'Draft'} ${quoted(sale.title)}, from ${from} to ${to}`);
    for (const item of termsOf(sale)) note(`  ${describeItem(item, sale.currency)}`);
    if (isNew && flags.dryRun) return note(DRY_RUN);
    note(isNew ? 'Created.' : 'An earlier run created it, and nothing was changed.');
    console.log(sale.id);
  });
}

export function importFile(
  kind: ImportKind,
  saleId: string,
  path: string,
  flags: ImportFlags,
): Promise<void> {
  return withDatabase(flags, async (db) => {
    const request = {
      writer: writerOn(db, flags),
      sale: await findSale(db, saleId),
      reading: { ...flags, note },
    };
    const report = await IMPORTS[kind]({ ...request, path, replace: flags.replace }).catch(
      rethrowAsFileError(path),
    );
    console.log([...report, ...(flags.dryRun ? [DRY_RUN] : [])].join('\n'));
  });
}

export function exportOrders(saleId: string, flags: ExportFlags): Promise<void> {
  // With statistics from before the rush, the planner would sort all remaining orders for every page.
  return withDatabase({ ...flags, planner: { enable_sort: 'off' } }, async (db) =>
    writeOutput(ordersCsv(db, await findSale(db, saleId), flags), flags.output),
  );
}
