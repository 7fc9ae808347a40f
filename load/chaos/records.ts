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

/** `line_entries` keeps only each buyer's latest turn, so a trigger of the run's own notes those that run out. */
export const LOG_MISSED_TURNS = `
  CREATE TABLE turn_log (sale_id uuid, buyer_id text, turn int, first_ends_at timestamptz, missed_at timestamptz);
  CREATE INDEX ON turn_log (buyer_id);
  CREATE FUNCTION log_turn() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF NEW.state = 'GRANTED' AND NEW.turn > OLD.turn THEN
      INSERT INTO turn_log VALUES (NEW.sale_id, NEW.buyer_id, NEW.turn, NEW.turn_ends_at);
    ELSIF NEW.state = 'MISSED' AND OLD.state = 'GRANTED' THEN
      UPDATE turn_log SET missed_at = clock_timestamp() WHERE buyer_id = NEW.buyer_id AND turn = NEW.turn;
    END IF;
    RETURN NULL;
  END $$;
  CREATE TRIGGER log_turn AFTER UPDATE ON line_entries FOR EACH ROW EXECUTE FUNCTION log_turn()`;

/** What Postgres holds of one run, as plain rows. */
export interface Records {
  sales: { id: string; admission: string; limit_per_buyer: number }[];
  items: { id: string; stock: number; held: number; sold: number }[];
  orders: OrderRow[];
  wallets: { buyer_id: string; balance: number }[];
  debits: { buyer_id: string; idempotency_key: string; at: number }[];
  entries: { buyer_id: string; sale_id: string; turn: number; joined_at: number }[];
  /** Not those that ended with the sale. */
  missed_turns: { buyer_id: string; turn: number; first_ends_at: number; missed_at: number }[];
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
    missed_turns: `SELECT buyer_id, turn, extract(epoch FROM first_ends_at) * 1000 AS first_ends_at, extract(epoch FROM missed_at) * 1000 AS missed_at
      FROM turn_log JOIN sales ON id = sale_id WHERE sale_id = ANY ($1) AND missed_at < ends_at`,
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
