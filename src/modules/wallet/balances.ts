import { PREPARED, Prisma, type Tx } from '../../infra/postgres/database.js';

export interface WalletId {
  buyerId: string;
  currency: string;
}

export interface Balance extends WalletId {
  balance: number;
  /** Grows with every change. */
  version: number;
}

/** Whether a wallet can hold this much. */
export const isBalance = (amount: number): boolean => amount >= 0 && Number.isSafeInteger(amount);

export const walletKey = ({ buyerId, currency }: WalletId): string => `${currency}:${buyerId}`;

const walletRows = (wallets: WalletId[]): Prisma.Sql => {
  const ids = new Map(wallets.map((id) => [walletKey(id), { buyer_id: id.buyerId, currency: id.currency }]));
  return Prisma.sql`json_to_recordset(${JSON.stringify([...ids.values()])}::json) wanted(buyer_id text, currency text)`;
};

/** A `Balance`, from a row of `wallets` named `w`. */
export const BALANCE_COLUMNS = Prisma.sql`w.buyer_id AS "buyerId", w.currency, w.balance::float8, w.version::float8`;

/** Every statement that locks several wallets does so in this order, so that no two deadlock. */
export const LOCK_ORDER = Prisma.sql`buyer_id COLLATE "C", currency COLLATE "C"`;

/** One result for each id, in order. A wallet that has never been used is empty. */
export async function readBalances(tx: Tx, wallets: WalletId[]): Promise<Balance[]> {
  const rows = await tx.$queryRaw<Balance[]>`${PREPARED}
    SELECT ${BALANCE_COLUMNS} FROM ${walletRows(wallets)},
      LATERAL (SELECT * FROM wallets WHERE buyer_id = wanted.buyer_id AND currency = wanted.currency LIMIT 1) w`;
  const found = new Map(rows.map((row) => [walletKey(row), row]));
  return wallets.map(
    ({ buyerId, currency }) =>
      found.get(walletKey({ buyerId, currency })) ?? { buyerId, currency, balance: 0, version: 0 },
  );
}

/** Locks all of a buyer's wallets until the end of the transaction. */
export const lockWalletsOf = (tx: Tx, buyerId: string): Promise<{ id: bigint; balance: bigint }[]> =>
  tx.$queryRaw`SELECT id, balance FROM wallets WHERE buyer_id = ${buyerId} ORDER BY ${LOCK_ORDER} FOR NO KEY UPDATE`;
