import { PREPARED, Prisma, type Tx } from '../../infra/postgres/database.js';
import { sqlArray, sqlName } from '../../infra/postgres/sql-functions.js';

export interface WalletId {
  buyerId: string;
  currency: string;
}

export interface Balance extends WalletId {
  balance: number;
  /** Grows with every change. */
  version: number;
}

export interface Posting extends WalletId {
  kind: 'PAYMENT' | 'REFUND';
  /** Negative for money going out. */
  amount: number;
  orderId: string;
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

type LockedWallet = Balance & { id: string; lastSeq: number };

/** Some wallets, locked for one transaction. Postings are decided in memory and saved together. */
export class WalletUnitOfWork {
  private readonly postings: object[] = [];

  private constructor(private readonly wallets: Map<string, LockedWallet>) {}

  /** Also creates those that do not exist yet. */
  static async lock(tx: Tx, wallets: WalletId[]): Promise<WalletUnitOfWork> {
    if (wallets.length === 0) return new WalletUnitOfWork(new Map());
    const [{ rows }] = await tx.$queryRaw<[{ rows: LockedWallet[] }]>`${PREPARED}
      WITH locked AS (
        INSERT INTO wallets AS w (buyer_id, currency) SELECT * FROM ${walletRows(wallets)} ORDER BY ${LOCK_ORDER}
        ON CONFLICT (buyer_id, currency) DO UPDATE SET version = w.version
        RETURNING w.id::text, w.last_seq AS "lastSeq", ${BALANCE_COLUMNS})
      SELECT json_agg(locked) AS rows FROM locked`;
    return new WalletUnitOfWork(new Map(rows.map((row) => [walletKey(row), row])));
  }

  balanceOf(wallet: WalletId): number {
    return this.locked(wallet).balance;
  }

  /** False, with nothing posted, if the balance would go below zero or above what Money can hold. */
  post(posting: Posting): boolean {
    const { kind, amount, orderId } = posting;
    if (amount === 0) return true;
    const wallet = this.locked(posting);
    const balance = wallet.balance + amount;
    if (!isBalance(balance)) return false;
    wallet.balance = balance;
    this.postings.push({
      wallet_id: wallet.id,
      seq: ++wallet.lastSeq,
      kind,
      amount,
      balance_after: balance,
      order_id: orderId,
    });
    return true;
  }

  /** Returns the balance of every locked wallet, changed or not. */
  async save(tx: Tx): Promise<Balance[]> {
    if (this.postings.length === 0) return [...this.wallets.values()];
    const changed = await tx.$queryRaw<Balance[]>`${PREPARED}
      SELECT ${BALANCE_COLUMNS} FROM ${sqlName('post_to_ledger')}(${sqlArray('ledger_posting', this.postings)}) w`;
    for (const balance of changed) Object.assign(this.locked(balance), balance);
    return [...this.wallets.values()];
  }

  private locked(id: WalletId): LockedWallet {
    const wallet = this.wallets.get(walletKey(id));
    if (!wallet) throw new Error('This wallet was not locked.');
    return wallet;
  }
}
