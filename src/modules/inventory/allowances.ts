import type { Tx } from '../../infra/postgres/database.js';

/** The holders whose allowances an order uses: the buyer, and the person behind the account, if known. */
export const holdersOf = ({ buyerId, personId }: { buyerId: string; personId?: string | null }): string[] =>
  personId ? [buyerId, personId] : [buyerId];

/** Moves a holder's holding in a locked sale to an alias. */
export async function renameHolder(tx: Tx, saleId: string, holderId: string, alias: string): Promise<void> {
  await tx.holding.updateMany({ where: { saleId, buyerId: holderId }, data: { buyerId: alias } });
}
