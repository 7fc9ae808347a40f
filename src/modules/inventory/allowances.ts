import { PREPARED, type Tx } from '../../infra/postgres/database.js';
import { sqlName } from '../../infra/postgres/sql-functions.js';

/** What one holder, a buyer or a person, may still do in a sale. */
export interface Allowance {
  unitsLeft: number;
  abandonsLeft: number;
}

/** The holders whose allowances an order uses: the buyer, and the person behind the account, if known. */
export const holdersOf = ({ buyerId, personId }: { buyerId: string; personId?: string | null }): string[] =>
  personId ? [buyerId, personId] : [buyerId];

/** Has an entry for every holder. */
export async function readAllowances(
  tx: Tx,
  saleId: string,
  holderIds: string[],
): Promise<Map<string, Allowance>> {
  if (holderIds.length === 0) return new Map();
  const rows = await tx.$queryRaw<(Allowance & { holder: string })[]>`${PREPARED}
    SELECT holder, units_left AS "unitsLeft", abandons_left AS "abandonsLeft"
    FROM sales, unnest(${holderIds}::text[]) holder, ${sqlName('allowance_of')}(sales, holder, NULL) WHERE id = ${saleId}::uuid`;
  return new Map(rows.map((row) => [row.holder, row]));
}

/** Moves a holder's holding in a locked sale to an alias. */
export async function renameHolder(tx: Tx, saleId: string, holderId: string, alias: string): Promise<void> {
  await tx.holding.updateMany({ where: { saleId, buyerId: holderId }, data: { buyerId: alias } });
}
