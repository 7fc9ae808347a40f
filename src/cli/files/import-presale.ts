import { SetupError } from '../../infra/errors.js';
import { Prisma } from '../../infra/postgres/database.js';
import { changePresaleList, type ListEdit } from '../../modules/access/index.js';
import type { Import } from './import.js';
import { readPresaleTable } from './presale-rows.js';

const BUYERS_PER_STATEMENT = 50_000;

/** Removes every buyer who is not in `batches` from the presale list. */
async function keepOnly(edit: ListEdit, saleId: string, batches: string[][]): Promise<void> {
  const { tx } = edit;
  await tx.$executeRaw`CREATE TEMPORARY TABLE kept_buyers (id text) ON COMMIT DROP`;
  for (const batch of batches) await tx.$executeRaw`INSERT INTO kept_buyers SELECT unnest(${batch}::text[])`;
  // With EXCEPT, old statistics cannot make the planner choose a nested loop over both lists.
  await edit.remove(Prisma.sql`ARRAY(
    SELECT buyer_id FROM presale_buyers WHERE sale_id = ${saleId}::uuid EXCEPT SELECT id FROM kept_buyers)`);
}

export const importPresale: Import = async ({ writer, sale, path, reading, replace }) => {
  if (!sale.presale) throw new SetupError('This sale is open to all. Make it a presale first.');
  const ids = await readPresaleTable(path, reading);
  const batches = Array.from({ length: Math.ceil(ids.length / BUYERS_PER_STATEMENT) }, (_, index) =>
    ids.slice(index * BUYERS_PER_STATEMENT, (index + 1) * BUYERS_PER_STATEMENT),
  );
  return writer.change(async (db) => {
    const { added, removed, length } = await changePresaleList(db, sale.id, async (edit) => {
      if (replace) await keepOnly(edit, sale.id, batches);
      for (const batch of batches) await edit.add(batch);
    });
    return [`${added} added, ${removed} removed; ${length} in all.`];
  });
};
