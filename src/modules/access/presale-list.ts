import { badInput } from '../../api/errors.js';
import type { Db, Prisma, Tx } from '../../infra/postgres/database.js';
import { transact } from '../../infra/postgres/transact.js';
import { readSale, requireSaleRow } from '../catalog/index.js';
import { MAX_LISTED_BUYERS } from './presales.js';

/** Above this many, a list's recorded removals are deleted, and nodes read the whole list again. */
const MAX_RECORDED_REMOVALS = 100_000;

/** The only way to change a list. It counts its changes, so that nobody has to count the list's rows. */
export class ListEdit {
  added = 0;
  removed = 0;

  constructor(
    readonly tx: Tx,
    private readonly saleId: string,
  ) {}

  async add(buyerIds: string[]): Promise<void> {
    this.added += await this.tx.$executeRaw`
      INSERT INTO presale_buyers (sale_id, buyer_id)
      SELECT ${this.saleId}::uuid, id FROM unnest(${buyerIds}::text[]) id ORDER BY id ON CONFLICT DO NOTHING`;
  }

  /** Takes the ids, or SQL for an array of them. */
  async remove(buyerIds: string[] | Prisma.Sql): Promise<void> {
    // Forces one primary key lookup per id. With stale statistics, Postgres may compare every row with every id.
    await this.tx.$executeRaw`SET LOCAL enable_seqscan = off`;
    const [{ count }] = await this.tx.$queryRaw<[{ count: number }]>`
      WITH removed AS (
        DELETE FROM presale_buyers WHERE ctid = ANY (ARRAY(
          SELECT (SELECT ctid FROM presale_buyers WHERE sale_id = ${this.saleId}::uuid AND buyer_id = id)
          FROM unnest(${buyerIds}::text[]) id))
        RETURNING sale_id, seq),
      recorded AS (
        INSERT INTO presale_removals (sale_id, seq, removed_seq)
        SELECT sale_id, nextval('presale_buyers_seq_seq'), seq FROM removed LIMIT ${MAX_RECORDED_REMOVALS})
      SELECT count(*)::int FROM removed`;
    this.removed += count;
  }
}

export type ListWriter = (edit: ListEdit) => Promise<void>;

export interface ListChange {
  added: number;
  removed: number;
  length: number;
}

/**
 * The list's lock makes its changes commit in the order of their `seq`, which nodes rely on. The sale's
 * row is written last, so that a long upload does not hold up purchases.
 */
function editList(db: Db, saleId: string, write: ListWriter): Promise<ListChange> {
  return transact(db, async (tx) => {
    const [before] = await tx.$queryRaw<[{ length: number; removals: number }]>`
      INSERT INTO presale_lists AS list (sale_id) VALUES (${saleId}::uuid)
      ON CONFLICT (sale_id) DO UPDATE SET length = list.length RETURNING length, removals`;
    const edit = new ListEdit(tx, saleId);
    await write(edit);
    const { added, removed } = edit;
    const [length, removals] = [before.length + added - removed, before.removals + removed];
    if (length > MAX_LISTED_BUYERS)
      throw badInput('buyerIds', `would make the list longer than ${MAX_LISTED_BUYERS}`);
    if (added + removed === 0) return { added, removed, length };

    const startsOver = removals > MAX_RECORDED_REMOVALS;
    if (startsOver) await tx.presaleRemoval.deleteMany({ where: { saleId } });
    await tx.presaleList.updateMany({
      where: { saleId },
      data: startsOver ? { length, removals: 0, generation: { increment: 1 } } : { length, removals },
    });
    await tx.sale.updateMany({ where: { id: saleId }, data: { presaleVersion: { increment: 1 } } });
    return { added, removed, length };
  });
}

export async function changePresaleList(db: Db, saleId: string, write: ListWriter): Promise<ListChange> {
  await requireSaleRow(db, saleId);
  if (!(await readSale(db, saleId)).presale)
    throw badInput('saleId', 'names a sale that is open to all; give it a `presale` first');
  return editList(db, saleId, write);
}

export async function removeFromAllPresaleLists(db: Db, buyerId: string): Promise<void> {
  // Naming every list lets Postgres use the primary key.
  const lists = await db.$queryRaw<{ saleId: string }[]>`
    SELECT sale_id AS "saleId" FROM presale_buyers
    WHERE buyer_id = ${buyerId} AND sale_id = ANY (ARRAY(SELECT sale_id FROM presale_lists))`;
  for (const { saleId } of lists) await editList(db, saleId, (edit) => edit.remove([buyerId]));
}
