import { queryOnce } from '../nodes.js';
import type { Market } from './market.js';

export interface OrderRow {
  id: string;
  sale_id: string;
  buyer_id: string;
  idempotency_key: string;
  version: number;
  status: string;
  pay_by: string | null;
  total: number;
  paid_from_wallet: boolean;
  lines: { itemId: string; quantity: number }[];
  history: { event: string; status: string; version: number; at: number }[];
}

/** What Postgres holds of one run, as plain rows. */
export interface Records {
  sales: { id: string; admission: string; limit_per_buyer: number }[];
  items: { id: string; stock: number; held: number; sold: number }[];
  orders: OrderRow[];
  wallets: { buyer_id: string; balance: number }[];
  debits: { buyer_id: string; idempotency_key: string; at: number }[];
  entries: { buyer_id: string; sale_id: string; turn: number; joined_at: number }[];
}

/** One statement, and so one snapshot. */
export async function readRecords({ rig, stalls, name }: Market): Promise<Records> {
  const queries: Record<keyof Records, string> = {
    sales: 'SELECT id, admission, limit_per_buyer FROM sales WHERE id = ANY ($1)',
    items: 'SELECT * FROM sale_items WHERE sale_id = ANY ($1)',
    orders: 'SELECT * FROM orders WHERE sale_id = ANY ($1)',
    wallets: 'SELECT * FROM wallets WHERE buyer_id LIKE $2',
    debits: `SELECT buyer_id, idempotency_key, extract(epoch FROM created_at) * 1000 AS at
      FROM ledger JOIN wallets ON id = wallet_id WHERE buyer_id LIKE $2 AND kind = 'DEBIT'`,
    entries:
      'SELECT buyer_id, sale_id, turn, extract(epoch FROM joined_at) * 1000 AS joined_at FROM line_entries WHERE sale_id = ANY ($1)',
  };
  const columns = Object.entries(queries).map(
    ([column, query]) => `(SELECT coalesce(json_agg(r), '[]') FROM (${query}) r) AS ${column}`,
  );
  const [records] = await queryOnce<Records>(rig.postgres.url, `SELECT ${columns}`, [
    stalls.map(({ id }) => id),
    `${name}-%`,
  ]);
  return records as Records;
}
