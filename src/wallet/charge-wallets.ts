import { Prisma } from '../platform/database.js';
import { LOCK_ORDER, POST_TO_LEDGER } from './wallet-book.js';

/** The wallets' part in the statement that places orders. */
export interface Charging {
  /** A query for the rows of `timely` (id, buyer_id, currency, total, is_paid) that can be paid for. */
  funding: Prisma.Sql;
  /** CTEs that charge the rows of `admitted`, and give the new `balances`. */
  charge: Prisma.Sql;
}

export const CHARGE_WALLETS: Charging = {
  funding: Prisma.sql`
    SELECT t.*, w.id AS wallet_id, w.balance, w.last_seq
    FROM (SELECT * FROM timely ORDER BY ${LOCK_ORDER} OFFSET 0) t
    LEFT JOIN LATERAL (
      SELECT id, balance, last_seq FROM wallets WHERE buyer_id = t.buyer_id AND currency = t.currency FOR NO KEY UPDATE) w ON true
    WHERE NOT t.is_paid OR t.total <= coalesce(w.balance, 0)`,
  charge: Prisma.sql`
    postings AS (
      SELECT wallet_id, last_seq + 1 AS seq, 'PAYMENT'::ledger_kind AS kind, -total AS amount, balance - total AS balance_after,
        NULL::text AS idempotency_key, id AS order_id
      FROM admitted WHERE is_paid AND total > 0),
    ${POST_TO_LEDGER}`,
};

/** Spares a sale that takes no wallets the cost of looking at them. */
export const CHARGE_NOBODY: Charging = {
  funding: Prisma.sql`SELECT * FROM timely WHERE NOT is_paid OR total = 0`,
  charge: Prisma.sql`balances AS (SELECT WHERE false)`,
};
